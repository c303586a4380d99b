import os
import subprocess
import sys

import pytest

from tests.support.commands import EXAMPLES, write_files
from tests.support.desk import CLOSED, SOUND, desk_suite

TESTS = """
    from cleanstage.pytest_plugin import audit_tests

    test_audit = audit_tests("desk", controls=["noop"])

    def test_write(fresh_world):
        world = fresh_world("desk")
        world.sql("delete from tickets")
        world.shell("echo 7 > left.txt")
        assert world.call("read_file", path="left.txt") == "7\\n"
        world.check(called="sql", count=1)

    def test_fresh_again(fresh_world):
        world = fresh_world("desk")
        assert world.sql("select count(*) from tickets") == [[2]]
        world.check(file="left.txt", exists=False)

    def test_wrong(fresh_world):
        fresh_world("desk").check(memory="shift", equals="late")
"""


def run_pytest(*arguments, cwd):
    options = ["-p", "cleanstage.pytest_plugin", "-p", "no:cacheprovider", "-rA", "-q"]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", *options, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300).stdout


@pytest.mark.docker
def test_each_test_gets_a_fresh_world_and_each_task_s_audit_is_a_test(tmp_path):
    desk_suite(
        tmp_path / "tests/desk", SOUND, SOUND | {"id": "idle", "checks": [CLOSED | {"equals": "open"}]}
    )
    output = run_pytest(cwd=write_files(tmp_path, {"tests/test_desk.py": TESTS}))
    assert "2 failed, 3 passed" in output, output
    assert "FAILED tests/test_desk.py::test_audit[idle]" in output
    assert "does nothing passes" in output
    assert 'memory: shift: expected "late", got "early"' in output


@pytest.mark.docker
def test_the_example_s_tests_pass(tmp_path):
    assert "2 passed" in run_pytest(
        EXAMPLES / "refunds/test_refunds.py", "-k", "not test_audit", cwd=tmp_path
    )


RECORDED = """
    import cleanstage.controls.audit.run
    from cleanstage.controls.results import Audit, Point, TaskAudit
    from cleanstage.pytest_plugin import audit_tests

    def audit(suite, tasks, strict):
        print("audited", *tasks)
        point = Point(item="Background work ended", status="fail" if strict else "pass", evidence="it ran on")
        return Audit(suite=suite.name, tasks=[TaskAudit(task=task) for task in tasks], checklist=[point])

    cleanstage.controls.audit.run.audit = audit
    test_sound = audit_tests("desk", strict=False)
    test_doubtful = audit_tests("desk", strict=True, tasks=["kept-2", "other"])
"""


def test_only_the_selected_tasks_are_audited_and_a_failed_point_of_the_checklist_fails_them(tmp_path):
    desk_suite(tmp_path / "desk", *(SOUND | {"id": name} for name in ("kept-1", "kept-2", "other")))
    output = run_pytest("-k", "kept-", cwd=write_files(tmp_path, {"test_desk.py": RECORDED}))
    audits = sorted(line for line in output.splitlines() if line.startswith("audited"))
    assert audits == ["audited kept-1 kept-2", "audited kept-2"], output
    assert "1 failed, 2 passed, 2 deselected" in output
    assert "checklist (failure): it ran on" in output


def test_importing_the_plugin_imports_none_of_the_harness():
    code = "import sys, cleanstage.pytest_plugin; print([m for m in sys.modules if 'cleanstage.' in m])"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True) == "['cleanstage.pytest_plugin']\n"
    )
