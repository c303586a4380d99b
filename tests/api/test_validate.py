import subprocess
import sys

import pytest

from cleanstage.api.validate import validate
from cleanstage.errors import InputError
from tests.support.commands import cleanstage, cleanstage_json, write_files

FILES = {
    "suite.yaml": """\
        name: shop
        world: {postgres: [shop.sql, orders.csv], sqlite: {ledger: [ledger.sql]}, memory: memory.jsonl}
        tools: [tools.py]
        tasks:
          - {id: a, user: {instructions: Ask.}, checks: [{python: "checks.py:holds"}]}
        """,
    "shop.sql": "select 1;\nselect 'a';\n",
    "orders.csv": "id,status\no1,paid\no2,paid\n",
    "ledger.sql": "create table t (a);\ninsert into t values (1);\n",
    "memory.jsonl": '{"key": "a", "value": 1}\n',
    "tools.py": "import a_package_of_the_container\n",
    "checks.py": "def holds(trial): ...\n",
}
SOUND = """name: a
tools: [shell]
tasks:
  - {id: a, prompt: b, checks: [{file: c, exists: true}],
     reference: [{shell: {command: touch c}}]}
"""
NO_DOCKER = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


def test_validate_needs_no_docker_and_says_what_it_read(tmp_path):
    found = cleanstage_json("validate", write_files(tmp_path, FILES), env=NO_DOCKER)
    assert (found["ok"], found["tasks"], len(found["seeds"])) == (True, ["a"], 4)
    assert ["reference" in found["warnings"][0], "agent `user`" in found["warnings"][1]] == [True, True]


def test_a_fault_is_one_message_and_exit_2(tmp_path):
    done = cleanstage("validate", write_files(tmp_path, {"suite.yaml": "name: a\ntsaks: []\n"}), "--json")
    assert done.returncode == 2
    assert (
        done.stderr == f"Error: {tmp_path}/suite.yaml:2: unknown key `tsaks`\nMend: Did you mean `tasks`?\n"
    )
    assert '"line": 2' in done.stdout


@pytest.mark.parametrize(
    ("file", "added", "line"),
    [
        ("shop.sql", "select 'never closed;\n", 3),
        ("orders.csv", "o3,paid,extra\n", 4),
        ("ledger.sql", "insert into absent values (1);\n", 3),
        ("memory.jsonl", '{"key": "a", "value": 2}\n', 2),
        ("tools.py", "def broken(:\n", 2),
        ("suite.yaml", "gate: {at_least: {speed: 1}}\n", 6),
    ],
)
def test_a_fault_in_a_seed_or_in_code_is_found_before_any_bake(tmp_path, file, added, line):
    write_files(tmp_path, FILES | {file: FILES[file] + added})
    with pytest.raises(InputError) as caught:
        validate(tmp_path)
    assert (caught.value.file, caught.value.line) == (tmp_path / file, line)


def test_a_python_check_must_name_a_function_of_its_file(tmp_path):
    with pytest.raises(InputError, match="no function `holds`"):
        validate(write_files(tmp_path, FILES | {"checks.py": "def other(trial): ...\n"}))


def test_validate_imports_nothing_heavy_that_the_suite_does_not_need(tmp_path, monkeypatch):
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # coverage has imports of its own
    code = "import sys, cleanstage; cleanstage.validate(sys.argv[1]); print(*sys.modules)"
    files = FILES | {"suite.yaml": FILES["suite.yaml"].replace("sqlite: {ledger: [ledger.sql]}, ", "")}
    files["shop.sql"] = "select 'é';\n"
    loaded = subprocess.check_output([sys.executable, "-c", code, write_files(tmp_path, files)], text=True)
    heavy = {"bs4", "docker", "httpx", "jsonpath", "numpy", "psycopg", "regex", "sqlite3", "tarfile", "xml"}
    assert heavy & set(loaded.split()) == set()


@pytest.mark.parametrize(
    ("added", "said"),
    [
        ("agents: {x: {python: 'desk/careful.py:reply'}}", "suite.yaml:6: this agent has no `files`"),
        ("agents: {x: {python: 'carefull:reply', files: desk}}", "Did you mean `careful`?"),
        ("agents: {x: {python: 'careful:replay', files: desk}}", "Did you mean `reply`?"),
        ("system: policy.md", "write {file: policy.md}"),
        ("world: {sqlite: {a: desk}}", "orders.dat: it is in a seed's folder, but is not loaded"),
        ("world: {root: true}", "1 task has an agent that is root"),
        ("world: {network: true}", "1 task has the network"),
        ("agents: {x: {python: 'careful:reply', files: desk}}", None),
        ("agents: {x: {python: 'desk.careful:reply', files: .}}", None),
        ("agents: {x: {python: 'installed:reply', pip: installed}}", None),
    ],
)
def test_what_is_likely_a_mistake_is_warned_of(tmp_path, added, said):
    files = {"desk/careful.py": "def reply(messages): ...\n", "desk/orders.dat": "", "desk/a.sql": "\n"}
    warnings = validate(write_files(tmp_path, files | {"suite.yaml": f"{SOUND}{added}\n"})).warnings
    assert any(said in warning for warning in warnings) if said else warnings == [], warnings


def test_references_that_call_tools_where_none_is_granted_are_warned_of(tmp_path):
    [warning] = validate(write_files(tmp_path, {"suite.yaml": SOUND.replace("tools: [shell]", "")})).warnings
    assert "a reference calls `shell`, but the suite grants no tools" in warning


@pytest.mark.parametrize(
    ("added", "said"),
    [
        (
            "  - id: b\n    <<: *a\n    reference:\n      - write_file:\n         path: c\n         text: d",
            ":11: the tool `write_file` has no argument `text`. It takes `path`, `content`.",
        ),
        (
            "  - {<<: *a, id: b, checks: [same_as_reference], alternatives: [[shell]]}",
            ":6: this call of `shell` lacks `command`.",
        ),
        ("agents: {x: {script: [{sql: {sql: a}}]}}", "It takes `query`, `db` (optional)."),
        ("agents: {x: {script: {a: [{shell: {cmd: a}}]}}}", ":6: the tool `shell` has no argument `cmd`."),
    ],
)
def test_wrong_arguments_of_a_built_in_tool_are_warned_of_with_the_right_ones(tmp_path, added, said):
    written = SOUND.replace("- {id: a", "- &a {id: a") + added
    [warning] = validate(write_files(tmp_path, {"suite.yaml": written})).warnings
    assert warning.startswith(f"{tmp_path}/suite.yaml:")
    assert said in warning


def test_a_wrong_argument_in_a_template_is_warned_of_once(tmp_path):
    written = SOUND.replace("- {id: a", "- rows: rows.csv\n    template: {id: '{{n}}'").replace(
        "command", "cmd"
    )
    [warning] = validate(write_files(tmp_path, {"suite.yaml": written, "rows.csv": "n\na\nb\n"})).warnings
    assert "suite.yaml:6: the tool `shell` has no argument `cmd`" in warning


def test_a_suites_own_tool_is_not_held_to_the_arguments_of_its_built_in_namesake(tmp_path):
    written = SOUND.replace("[shell]", "[tools.py]").replace("command", "line")
    files = {"suite.yaml": written, "tools.py": "@tool\ndef shell(line: str): ...\n"}
    assert validate(write_files(tmp_path, files)).warnings == []
