import json
import sys

import pytest

from cleanstage.errors import InputError
from tests.support.shop import BRIEF, play, results, run_suite, write_suite

pytestmark = pytest.mark.docker

TOOLS = '''
import os, time
from cleanstage import Stores, ToolError, tool
from rules.fees import FEE

@tool
def refund(stores: Stores, order: str, fail: bool = False) -> dict:
    """Refunds an order."""
    query = "update orders set status = %(to)s where id = any(%(ids)s) returning total"
    (total,) = stores.postgres.execute(query, {"to": "refunded", "ids": [order]}).fetchone()
    stores.sqlite("ledger").execute("insert into entries values (null, ?, ?)", (order, FEE - total))
    if fail:
        raise ToolError("not today")
    stores.memory.put("last", {"order": order})
    stores.files.write(f"receipts/{order}.txt", stores.memory.get("tone"))
    print("refunded", order)
    return {"total": total, "user": os.environ["USER"]}

@tool
async def divide(by: int) -> float:
    return 1 / by

@tool
def die(slowly: bool):
    time.sleep(600) if slowly else os._exit(1)
'''


@pytest.fixture(scope="module")
def record():
    steps = [
        {"refund": {"order": "o2", "fail": True}},
        {"divide": {"by": 0}},
        {"die": {"slowly": False}},
        {"die": {"slowly": True}},
        {"refund": {"order": "o1"}},
    ]
    beside = {"shop_tools.py": TOOLS, "rules/fees.py": "FEE = 5"}
    suite = {"tools": ["shop_tools.py"], "beside": beside}
    return play(*steps, limits={"command_seconds": BRIEF}, suite=suite)


def test_a_tool_is_handed_all_the_stores_and_runs_in_the_container_alone(record):
    assert json.loads(results(record)[-1]) == {"total": 130, "user": "service"}
    changes = {change.path: change.after for change in record.changes}
    assert changes["sqlite/ledger/entries/3"]["amount"] == -125
    assert changes["files/receipts/o1.txt"]["content"] == "Be brief."
    assert changes["memory/last"] == {"value": {"order": "o1"}}
    assert "refunded o1" in record.logs["tools"]
    assert not {"shop_tools", "rules.fees"} & sys.modules.keys()


def test_a_call_that_raises_changes_no_database(record):
    assert results(record)[0] == "Error: not today"
    assert len(record.changes) == 4


def test_a_tool_that_crashes_or_hangs_gives_an_error_and_the_trial_goes_on(record):
    assert results(record)[1:4] == [
        "Error: ZeroDivisionError: division by zero",
        "Error: the tool's process ended",
        f"Error: timed out after {BRIEF} seconds",
    ]
    assert record.status == "pass"


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("\ndef broken(:", 2, "SyntaxError"),
        ("import nowhere", 1, "world.pip"),
        ("from cleanstage import tool\n@tool\ndef f(a): ...", 2, "`a` has no type"),
        ("x = 1", None, "defines no tool"),
        ("from cleanstage import tool\n@tool\ndef shell(): ...", None, "built-in tool is called shell"),
    ],
)
def test_a_bad_tool_file_is_named_with_its_line_before_any_trial(tmp_path, source, line, cause):
    write_suite(tmp_path, tools=["shell", "tools.py"], beside={"tools.py": source})
    with pytest.raises(InputError, match=cause) as caught:
        run_suite(tmp_path, ["noop"])
    assert (caught.value.file, caught.value.line) == (tmp_path / "tools.py", line)


def test_a_script_with_a_mistyped_tool_is_refused():
    with pytest.raises(InputError, match="Did you mean `write_file`"):
        play({"write_files": {}})
