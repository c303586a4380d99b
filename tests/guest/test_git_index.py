import os
import shutil
import subprocess

import pytest

from cleanstage.guest.git_index import stages_the_same


@pytest.mark.parametrize(
    ("command", "is_same"),
    [
        ("git status", True),
        ("echo 2 > a; git diff; git status", True),
        ("echo 2 > a; git add a", False),
        ("git rm --cached a-longer-name", False),
        ("git update-index --chmod=+x a", False),
        ("git update-index --skip-worktree a", False),
        ("truncate -s 90 .git/index", False),
    ],
)
def test_only_what_is_staged_makes_an_index_another(tmp_path, command, is_same):
    def shell(line):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        subprocess.run(["sh", "-ec", line], cwd=tmp_path, env=environment, check=True, capture_output=True)

    index, seed = tmp_path / ".git/index", tmp_path / ".git/seed"
    shell("git init; echo 1 > a; echo 1 > a-longer-name; git add .; touch -t 200101010000 a a-longer-name")
    shutil.copy(index, seed)
    shell(command)
    assert index.read_bytes() != seed.read_bytes()
    assert stages_the_same(str(seed), str(index)) is is_same
