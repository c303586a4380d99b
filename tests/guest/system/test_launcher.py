import json

import pytest

from tests.support.shop import BRIEF, play, results, shell

pytestmark = pytest.mark.docker


def outcomes(*commands, **task):
    record = play(*map(shell, commands), **task)
    return record, [json.loads(result) for result in results(record)]


def test_commands_share_a_launcher_and_nothing_else():
    facts = "echo $PPID $PWD $(umask) $(ulimit -f) $(cat /proc/self/oom_score_adj) $(id -un) ${LEFT-unset}"
    spoil = "cd /tmp; umask 777; ulimit -f 1; export LEFT=1"
    apart = "ls /proc/self/fd | xargs; echo $(($(ps -o sid= -p $$) - $$)); yes | head -1"
    record, (first, _, second, own) = outcomes(facts, spoil, facts, apart)
    assert first == second
    parent, folder, umask, largest_file, *rest = first["output"].split()
    assert parent != "1" and largest_file != "unlimited"
    assert [folder, umask, *rest] == ["/workspace", "0002", "1000", "agent", "unset"]
    assert own["output"] == "0 1 2 3\n0\ny\n"  # 3 is the listing's own
    assert record.settled == []


def test_a_command_that_kills_or_stops_its_launcher_spoils_only_its_own_result():
    record, (killed, after_kill, stopped, after_stop) = outcomes(
        # The launcher first sleeps once it has told the guest of this command.
        "until grep -q '^State:.S' /proc/$PPID/status; do sleep 0.01; done; kill -9 $PPID; sleep 60",
        "echo one",
        "kill -STOP $PPID",
        "echo two",
        suite={"limits": {"command_seconds": BRIEF}},
    )
    assert killed["exit_code"] == 137
    assert stopped["timed_out"]
    assert (after_kill["output"], after_stop["output"]) == ("one\n", "two\n")
    assert (record.stop_reason, record.settled) == ("done", [])
