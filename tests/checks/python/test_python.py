from types import SimpleNamespace

import pytest

from cleanstage.checks.python import call
from cleanstage.checks.python.check import PythonCheck
from cleanstage.checks.python.process import MAX_PRINTED
from cleanstage.checks.result import Failure
from cleanstage.errors import CutShort, ScorerError
from cleanstage.files import content
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.messages import Message
from tests.support.commands import write_files

CHECKS = "from expected_here import ORDER\n\ndef check(trial):\n    return True, ORDER\n"


def verdict_of(file, seconds=120, logs=None):
    context = SimpleNamespace(
        assets={file: content.pack(file, private_paths=PrivatePaths([]))},
        task_id="task",
        task_vars={},
        transcript=[Message(role="assistant", content="Done.")],
        seconds=seconds,
        logs={} if logs is None else logs,
    )
    return PythonCheck(python=f"{file}:check").verdict(context)


@pytest.fixture
def checked(tmp_path):
    """The verdict of a function whose one line is line 3."""

    def run(line, beside=None, **options):
        code = f"import os, signal, subprocess, sys\ndef check(trial):\n    {line}\n"
        write_files(tmp_path, {"checks.py": code, **(beside or {})})
        return verdict_of(tmp_path / "checks.py", **options)

    return run


def test_checks_in_two_folders_each_get_the_module_beside_them(tmp_path):
    for order in ("o1", "o2"):
        write_files(tmp_path / order, {"checks.py": CHECKS, "expected_here.py": f"ORDER = {order!r}"})
        assert verdict_of(tmp_path / order / "checks.py").detail == order


def test_an_edit_to_a_module_that_a_check_imports_is_used_at_once(tmp_path):
    for order in ("o1", "o22"):
        write_files(tmp_path, {"checks.py": CHECKS, "expected_here.py": f"ORDER = {order!r}"})
        assert verdict_of(tmp_path / "checks.py").detail == order
    assert not (tmp_path / "__pycache__").exists()


def test_one_process_serves_call_after_call(checked, tmp_path):
    assert checked("return True, str(os.getpid())") == verdict_of(tmp_path / "checks.py")


def test_a_file_beside_a_check_does_not_stand_in_for_a_module_of_ours(checked):
    found = checked("return True, trial.transcript[0].content", {"pydantic.py": "raise SystemExit"})
    assert found.detail == "Done."


@pytest.mark.parametrize("line", ["assert 1 == 2", "import helper; helper.same(1, 2)"])
def test_an_assertion_fails_though_python_is_told_to_optimise(checked, monkeypatch, line):
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")
    found = checked(f"{line}; return True", {"helper.py": "def same(a, b):\n    assert a == b"})
    assert (found.passed, found.detail.startswith("line 3")) == (False, True)


def test_pytests_ways_to_fail_fail_the_check_and_a_skip_is_no_verdict(checked):
    assert checked("import pytest; pytest.fail('not refunded')") == (False, "not refunded")
    assert not checked("import pytest; pytest.raises(KeyError, len, [])").passed
    with pytest.raises(ScorerError, match="Skipped"):
        checked("import pytest; pytest.skip('later')")


def test_what_a_check_prints_goes_to_its_log_alone(checked, capfd):
    logs = {}
    checked("print('a'); os.write(2, b'b\\n'); subprocess.run(['echo', 'c']); return True", logs=logs)
    assert (logs, tuple(capfd.readouterr())) == ({"check:check": "a\nb\nc\n"}, ("", ""))
    assert checked("print('x' * 10**7, 'end'); return True", logs=logs).passed
    assert (len(logs["check:check"]), logs["check:check"][-4:]) == (MAX_PRINTED, "end\n")


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("sys.exit(0)", "checks.py:3: SystemExit"),
        ("raise KeyboardInterrupt", "checks.py:3: KeyboardInterrupt"),
        ("raise BaseException('mine')", "checks.py:3: BaseException: mine"),
        ("input()", "EOFError"),
        ("return (", "checks.py:3: SyntaxError"),
        ("os._exit(0)", "exited with code 0 before it gave a verdict"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by signal 9"),
        ("return True\nassert False", "checks.py:4: AssertionError"),
    ],
)
def test_a_check_that_ends_without_a_verdict_is_a_scorer_error_and_harms_no_other(checked, line, told):
    with pytest.raises(ScorerError, match=told):
        checked(line)
    assert checked("return True").passed


def test_the_error_of_a_read_may_be_caught_and_else_is_the_checks(checked, monkeypatch):
    def refuse(*_):
        raise Failure("exit code 1")

    monkeypatch.setattr(call.CommandCheck, "subject", refuse)
    assert checked("try: trial.command('false')\n    except Exception as e: return True, str(e)").passed
    with pytest.raises(Failure, match="exit code 1"):
        checked("trial.command('false')")


@pytest.mark.parametrize("line", ["while True: abs(1)", "import time; time.sleep(9999)"])
def test_a_check_that_never_returns_is_ended_and_its_line_named(checked, monkeypatch, tmp_path, line):
    receive = call.CheckProcess.receive
    messages = []

    def overdue_once_it_has_printed(process, deadline):
        if messages:
            return receive(process, deadline)
        while not process.take_printed():
            with pytest.raises(TimeoutError):
                receive(process, call.time.monotonic() + 0.05)
        messages.append("begun")
        raise TimeoutError

    monkeypatch.setattr(call.CheckProcess, "receive", overdue_once_it_has_printed)
    monkeypatch.setattr("cleanstage.checks.python.process._REPORT_SECONDS", 120)
    with pytest.raises(CutShort, match="check did not return in 600 seconds") as caught:
        checked(f"for _ in [print('begun')]: exec({line!r})")
    assert (caught.value.file, caught.value.line) == (tmp_path / "checks.py", 3)


def test_the_time_of_a_function_is_a_multiple_of_a_commands(checked, monkeypatch):
    monkeypatch.setattr(call, "LEAST_SECONDS", 0)
    with pytest.raises(CutShort, match="did not return in 1 seconds"):
        checked("import time; time.sleep(9999)", seconds=0.2)


def test_a_summary_of_many_rows_does_not_pass_for_the_changes():
    changes = SimpleNamespace(judged=lambda: [SimpleNamespace(is_summary=True)])
    answer = call._answer(call.Read("changes", ()), SimpleNamespace(changes=changes))
    assert isinstance(answer, CutShort)
