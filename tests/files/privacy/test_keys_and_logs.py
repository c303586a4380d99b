"""Models' keys and a command's own log, when they lie in a seed."""

import shlex
import subprocess
import sys
import uuid

import pytest

from cleanstage.files.content import pack, walk
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.bake import bake
from cleanstage.suite.loading.load import load
from cleanstage.suite.world import World
from tests.support.commands import write_files

KEY = "hub4made7up9value2xyz"
TASK = {"id": "a", "prompt": "Add.", "checks": [{"reply": "last", "equals": 7}]}

# It waits until the file is open, as the start of a real command takes far longer than that of `tee`.
LIST = """
import os, pathlib, time
from cleanstage.files.content import walk
from cleanstage.files.privacy.paths import PrivatePaths
print("started", flush=True)
while not (os.path.exists("log") and os.path.getsize("log")):
    time.sleep(0.05)
print(*dict(walk(pathlib.Path(), private_paths=PrivatePaths([]))))
"""


def test_a_key_under_key_env_is_blanked(tmp_path, monkeypatch):
    monkeypatch.setenv("BLANKED_HUB", KEY)
    agents = {"hub": {"model": "openai/m", "key_env": "BLANKED_HUB"}}
    suite = {"name": "s", "agents": agents, "tasks": [TASK]}
    load(write_files(tmp_path, {"suite.yaml": suite, "seed/notes.md": f"Use {KEY}."}))
    assert f"Use {'x' * len(KEY)}.".encode() in pack(tmp_path / "seed", private_paths=PrivatePaths([]))


def test_a_mark_does_not_spare_a_real_key(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write_files(tmp_path, {".env": f"# cleanstage: not secret\nPORT=1\nKEY={KEY}"})
    assert b"PORT=1\nKEY=xxxx" in pack(tmp_path, private_paths=PrivatePaths([]))


@pytest.mark.docker
def test_a_world_that_was_baked_with_the_key_in_it_is_replaced_once_the_key_is_set(tmp_path, monkeypatch):
    # The id makes a world that no earlier run of this test has baked.
    world = World(files=[write_files(tmp_path, {"notes.md": f"Use {KEY} in {uuid.uuid4()}."})])
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with_key = bake(world, private_paths=PrivatePaths([]))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    blanked = bake(world, private_paths=PrivatePaths([]))
    assert blanked.fingerprint != with_key.fingerprint
    assert bake(world, private_paths=PrivatePaths([])).id == blanked.id
    # A replay needs no key, and must meet the same world.
    monkeypatch.delenv("OPENAI_API_KEY")
    assert bake(world, private_paths=PrivatePaths([])).id == blanked.id


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells where a pipe leads")
@pytest.mark.parametrize("rest", ["tee log", "cat | tee -a log copy 3<>notes.txt", "cat > log"])
def test_a_file_that_a_pipe_leads_to_stays_out(tmp_path, rest):
    write_files(tmp_path, {"notes.txt": ""})
    line = f"{shlex.join([sys.executable, '-c', LIST])} 2>&1 | {rest}"
    subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, check=True, timeout=300)
    assert (tmp_path / "log").read_text() == "started\nnotes.txt\n"


@pytest.mark.parametrize(
    "log",
    [
        "Baking a world\nSeeding files\n",
        "Error: the controls failed, so no agent was started:\n  a (reference): expected 7\n",
        "Kept from the agent, as they hold tasks: a.bak. To let a file in, put `cleanstage: not secret`.\n",
        "Finish it with: cleanstage resume runs/a\n",
    ],
)
def test_the_log_of_a_command_that_ended_early_stays_out(tmp_path, log):
    write_files(tmp_path, {"log": log, "notes.txt": "Baking a world-class loaf"})
    assert list(dict(walk(tmp_path, private_paths=PrivatePaths([])))) == ["notes.txt"]
