"""The surroundings of a check's command: nothing that the agent planted steers it, and it leaves no trace."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator

from cleanstage.guest import layout
from cleanstage.guest.ops import trial
from cleanstage.guest.state import state
from cleanstage.guest.system import launcher, processes

# With PYTHONSAFEPATH, puts the working folder and the script's last on the path rather than first:
# the agent's modules can be imported, but none can pose as `json` or `pytest`.
_SITECUSTOMIZE = """import os, sys
script = sys.argv[0] if sys.argv else ""
sys.path.append(os.path.dirname(os.path.abspath(script)) if os.path.isfile(script) else os.getcwd())
"""


@contextlib.contextmanager
def check_environment() -> Iterator[dict[str, str]]:
    was_paused, born = state.paused, processes.ticks()
    others = {process.pid for process in processes.running(state.agent)}
    undos = [store.mark() for store in state.stores.values()]
    home = tempfile.mkdtemp(prefix="check-", dir=layout.ROOT)
    with open(f"{home}/sitecustomize.py", "w") as file:
        file.write(_SITECUSTOMIZE)
    os.chown(home, layout.USERS[state.agent], layout.USERS[state.agent])
    trial.resume()
    try:
        yield _environment(home, with_login=was_paused or not others - launcher.pids())
    finally:
        alive = {p.session for p in processes.running(state.agent) if p.pid in others}
        processes.kill(
            [state.agent], lambda p: p.born >= born and p.pid not in others and p.session not in alive
        )
        if was_paused:
            trial.pause()
        shutil.rmtree(home, ignore_errors=True)
        for undo in undos:
            undo()


def _environment(home: str, *, with_login: bool) -> dict[str, str]:
    environment = state.environment(state.agent)
    writable = ("/tmp", "/home", *state.agent_folders())
    # Root can write everywhere, so for it no folder is safer than another.
    folders = [
        folder
        for folder in environment["PATH"].split(":")
        if state.agent == "root" or (folder.startswith("/") and not folder.startswith(writable))
    ]
    modules = ":".join(filter(None, (home, environment.get("PYTHONPATH"))))
    environment |= {"HOME": home, "TMPDIR": home, "PATH": ":".join(folders)}
    environment |= {"PYTHONSAFEPATH": "1", "PYTHONPATH": modules}
    # While the agent has a process and turns to come, that process could read the password.
    if with_login:
        environment |= state.logins("scorer")
    return environment
