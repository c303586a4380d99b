import sys

from cleanstage.cli.output.progress import LiveProgress
from cleanstage.runs.progress import attempt_of, start_of
from tests.support.runs import make_run, record


def test_a_terminal_gets_a_tally_and_a_line_only_for_what_did_not_pass(tmp_path, monkeypatch, capsys):
    outage = record("t2", "env_error", detail="the endpoint was down")
    run = make_run(tmp_path, [record("t1"), outage])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("cleanstage.cli.output.progress.gc.freeze", lambda: None)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    with LiveProgress() as progress:
        progress.began(start_of(run.dir, run.manifest, 2, 2, "--jobs"))
        progress.finished(attempt_of(record("t1")))
        progress.finished(attempt_of(outage, will_retry=True))
        progress.finished(attempt_of(record("t2", "fail", attempt=2)))
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("the endpoint was down", "(to be retried)", "2/2  1 pass, 1 fail"))
    assert "a/t1" not in shown
