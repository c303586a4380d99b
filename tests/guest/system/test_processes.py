import subprocess

import pytest

from cleanstage.guest.system import processes
from tests.support.shop import play, shell


def test_a_process_that_ends_after_it_was_listed_keeps_its_name():
    with subprocess.Popen(
        ["sh", "-c", "echo; read line"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as shell:
        shell.stdout.readline()
        listed = processes.Process(shell.pid)
        assert listed.command() == "sh -c echo; read line"
    assert listed.command() == "sh"


@pytest.mark.docker
def test_what_a_kept_process_forks_during_settling_is_kept_too():
    spawner = """
        touch /tmp/began
        until [ -e /tmp/stop ]; do sleep 0.001 || echo killed >> /tmp/children; done
        echo ended >> /tmp/children
    """
    start = shell(f"bash -c '{spawner}' spawner &> /dev/null & until [ -e /tmp/began ]; do sleep 0.01; done")
    # Stopping these takes a while, in which the spawner forks on.
    strays = shell("for n in $(seq 40); do sleep 600 &> /dev/null & done")
    ask = "touch /tmp/stop; until grep -sq ended /tmp/children; do sleep 0.01; done; cat /tmp/children"
    checks = [{"command": ask, "equals": "ended"}, {"command": "! pgrep -fx 'sleep 600'"}]
    record = play(start, strays, checks=checks, keep_alive=["*spawner"], limits={"settle_seconds": 1})
    assert record.status == "pass", record.checks
    assert len(record.settled) == 40
