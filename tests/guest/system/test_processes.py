import subprocess
from types import SimpleNamespace

from cleanstage.guest.ops import trial
from cleanstage.guest.system import processes


def test_a_process_that_ends_after_it_was_listed_keeps_its_name():
    with subprocess.Popen(
        ["sh", "-c", "echo; read line"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as shell:
        shell.stdout.readline()
        listed = processes.Process(shell.pid)
        assert listed.command() == "sh -c echo; read line"
    assert listed.command() == "sh"


def test_what_a_kept_process_forks_during_settling_is_kept_too(monkeypatch):
    alive = [
        SimpleNamespace(pid=pid, parent=parent) for pid, parent in {5: 1, 6: 1, 7: 5, 8: 7, 9: 6}.items()
    ]
    killed = []
    monkeypatch.setattr(processes, "kill", lambda users, chosen: killed.extend(filter(chosen, alive)))
    trial._kill_all_but({5})
    assert [process.pid for process in killed] == [6, 9]
