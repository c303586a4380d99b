import sys
import threading
from types import SimpleNamespace

import pytest

from cleanstage.checks import python
from cleanstage.errors import CutShort
from cleanstage.suite import content
from cleanstage.suite.checks import Check
from tests.support.commands import write_files

CHECKS = "from expected_here import ORDER\n\ndef names(trial):\n    return True, ORDER\n"


def detail_of(file, seconds=120):
    task = SimpleNamespace(id="task", vars={})
    scene = SimpleNamespace(assets={file: content.pack(file)}, task=task, transcript=[], seconds=seconds)
    return python.verdict(Check(python=f"{file}:names"), scene).detail


def test_checks_in_two_folders_each_get_the_module_beside_them(tmp_path):
    found = []
    for order in ("o1", "o2"):
        write_files(
            tmp_path, {f"{order}/checks.py": CHECKS, f"{order}/expected_here.py": f"ORDER = {order!r}"}
        )
        found.append(detail_of(tmp_path / order / "checks.py"))
    assert found == ["o1", "o2"]


def test_an_installed_package_stays_loaded_though_a_folder_beside_a_check_has_its_name(tmp_path, monkeypatch):
    checks = "import loaded_once\n\ndef names(trial):\n    return True, str(id(loaded_once))\n"
    files = {f"{order}/{name}": checks for order in "ab" for name in ("checks.py", "loaded_once/data.txt")}
    write_files(tmp_path, files | {"a/site/loaded_once/__init__.py": ""})
    monkeypatch.syspath_prepend(tmp_path / "a/site")
    assert {detail_of(tmp_path / order / "checks.py") for order in "ab"} == {
        str(id(sys.modules["loaded_once"]))
    }


@pytest.fixture
def overdue(tmp_path, monkeypatch):
    """Runs a check that gets one second. Gives its error, and its thread if that is still there."""
    monkeypatch.setattr(python, "LEAST_SECONDS", 0)

    def run(code):
        before = set(threading.enumerate())
        with pytest.raises(CutShort, match="names did not return in 1 seconds") as caught:
            detail_of(write_files(tmp_path, {"checks.py": code}) / "checks.py", seconds=0.2)
        return caught.value, set(threading.enumerate()) - before

    return run


def have_ended(threads):
    for thread in threads:
        thread.join(20)
    return not any(thread.is_alive() for thread in threads)


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    "code",
    ["def names(trial):\n    while going(): abs(1)\n", "names = None\nwhile going(): abs(1)\n"],
    ids=["call", "load"],
)
def test_a_check_that_loops_is_a_scorer_error_at_its_line(tmp_path, monkeypatch, overdue, code):
    going = [True]
    monkeypatch.setitem(sys.modules, "held", SimpleNamespace(going=going.copy))
    try:
        error, threads = overdue(f"from held import going\n{code}")
    finally:
        going.clear()
    assert (error.file, error.line) == (tmp_path / "checks.py", 3)
    assert "limits.command_seconds" in error.mend
    assert have_ended(threads)
    write_files(tmp_path, {"next.py": "def names(trial):\n    return True, 'next'\n"})
    assert detail_of(tmp_path / "next.py") == "next"


@pytest.mark.timeout(30)
def test_a_check_that_blocks_is_left_behind_and_reads_the_trial_no_more(overdue, monkeypatch):
    door, commands = threading.Lock(), []
    door.acquire()
    monkeypatch.setitem(sys.modules, "held", SimpleNamespace(door=door))
    monkeypatch.setattr(python.command, "subject", lambda check, _: commands.append(check))
    code = """\
        from held import door
        def names(trial):
            try:
                door.acquire()
            finally:
                trial.command("true")
        """
    error, threads = overdue(code)
    door.release()
    assert (error.line, have_ended(threads), commands) == (4, True, [])


@pytest.mark.timeout(30)
def test_a_query_that_is_under_way_when_the_time_runs_out_is_not_cut_in_half(overdue, monkeypatch):
    ended = []

    def query(*_):
        threading.Event().wait(1.5)
        ended.append(True)
        return []

    monkeypatch.setattr(python.sql, "subject", query)
    _, threads = overdue("def names(trial):\n    while True: trial.sql('select 1')\n")
    assert (ended, have_ended(threads)) == ([True], True)


def test_a_short_limit_on_commands_does_not_cut_a_function_short(tmp_path):
    write_files(
        tmp_path, {"checks.py": "import time\ndef names(trial):\n    time.sleep(0.1)\n    return True, 'a'"}
    )
    assert detail_of(tmp_path / "checks.py", seconds=0.001) == "a"
