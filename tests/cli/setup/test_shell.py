import os
import pty
import subprocess
import sys

import pytest

from tests.support.commands import cleanstage
from tests.support.shop import write_suite

pytestmark = pytest.mark.docker


def test_a_piped_shell_has_the_seed_and_psql_and_gives_its_exit_code():
    done = cleanstage(
        "shell", write_suite(), input="psql -Atc 'select count(*) from orders'; ./status.sh; exit 7"
    )
    assert (done.stdout, done.returncode) == ("3\nready\n", 7)


def test_on_a_terminal_the_shell_is_interactive():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cleanstage", "shell", write_suite()]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        while b"agent@stage" not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, b"[[ $- == *m* ]] && tty -s && exit 5\n")
        assert process.wait(60) == 5
    os.close(ours)
