"""What changes a verdict moves the manifest's digests and the audit's key, and nothing else does."""

import pytest

from cleanstage.controls.audit.cache import Cache
from cleanstage.errors import InputError
from cleanstage.files.input_limits import MAX_SUITE_FILE
from cleanstage.runs.identity.provenance import describe
from cleanstage.suite.loading.load import load
from tests.support.commands import write_files

SUITE = """
name: s
world: {pip: top.txt}
tools: [files, tools.py]
tasks:
  - id: t
    prompt: Pay.
    checks:
      - {python: "checks/main.py:ok"}
      - {reply: last, contains: 45.5}
      - {file: total.txt, equals: 12.5}
    reference: [{write_file: {path: total.txt, content: "12.5"}}, {say: Paid.}]
"""
CHECK = """
import importlib
from pathlib import Path
from rules import limits

HERE = Path(__file__).parent
LOG = HERE / "seen.txt"

def ok(trial):
    LOG.write_text(trial.file("notes.txt"))
    open("debug.txt", "a").write(trial.reply)
    importlib.import_module("late")
    wanted = [HERE / "answers", HERE / f"{trial.task}.json", HERE.parent / "shared.csv"]
    return trial.transcript[0].role == "agent"
"""
READ = [
    "checks/rules/limits.py",
    "checks/deep.py",
    "checks/late.py",
    "checks/answers/a",
    "checks/t.json",
    "shared.csv",
]
NOT_READ = ["checks/other.py", "checks/seen.txt", "debug.txt", "notes.txt", "agent/main.py"]
FILES = dict.fromkeys([*READ, *NOT_READ, "rates.py", "inner.txt"], "# one\n") | {
    "suite.yaml": SUITE,
    "checks/main.py": CHECK,
    "checks/rules/limits.py": "import deep  # one\n",
    "tools.py": "import rates\nfrom cleanstage import tool\n\n@tool\ndef pay(): ...\n",
    "top.txt": "-r inner.txt\nidna\n",
}


def identity(folder):
    suite = load(folder)
    manifest = describe(suite, suite.tasks, {})
    found = manifest.tasks["t"].digests.model_dump() | {"tools": manifest.suite.tools_digest}
    return found, Cache(suite).key(suite.tasks[0], None)


@pytest.mark.parametrize(
    ("file", "old", "new", "moved"),
    [
        *((file, "one", "two", ["checks"]) for file in READ),
        *((file, "one", "two", []) for file in NOT_READ),
        ("rates.py", "one", "two", ["tools"]),
        ("inner.txt", "one", "two", ["seed"]),
        ("suite.yaml", "45.5", "45.50", ["checks"]),
        ("suite.yaml", "equals: 12.5", "equals: 12.50", []),
        ("suite.yaml", "equals: 12.5", "equals: 12.50000000000000000001", ["checks"]),
        ("suite.yaml", "path: total.txt", "path: other.txt", ["checks"]),
    ],
)
def test_an_input_moves_its_own_digest(tmp_path, file, old, new, moved):
    before, key = identity(write_files(tmp_path, FILES))
    after, new_key = identity(write_files(tmp_path, {file: FILES[file].replace(old, new)}))
    assert [part for part in before if before[part] != after[part]] == moved
    assert (key != new_key) == bool(moved)


def test_a_module_that_a_check_imports_is_held_to_the_limit_on_size(tmp_path):
    with (write_files(tmp_path, FILES) / "checks/deep.py").open("wb") as file:
        file.truncate(MAX_SUITE_FILE + 1)
    with pytest.raises(InputError, match=r"deep\.py: .*limit of 64 MB"):
        identity(tmp_path)


def test_the_reference_is_no_input_of_a_task_with_its_own_may_change(tmp_path):
    written = SUITE + "    may_change: [files/*]\n"
    before, _ = identity(write_files(tmp_path, FILES | {"suite.yaml": written}))
    after, _ = identity(write_files(tmp_path, {"suite.yaml": written.replace("path: total", "path: other")}))
    assert before == after
