"""Removes a run's containers when the run ends, however it ends.

A started container removes itself when its stream closes. One that was created but never started, or that
is building an image, can't. So a detached process waits on a pipe, which the kernel closes even after
`kill -9`. Each process that works on a run also locks a file, its claim: so the janitor of a killed run
spares the containers of its `resume`, and `clean` can tell the living from the dead.
"""

import contextlib
import hashlib
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from cleanstage import settings
from cleanstage.container.engine import RUN_LABEL, client
from cleanstage.errors import EnvironmentFailure

# Nothing is imported until there is work, so a run that ends well pays for one bare interpreter.
_WAIT = """import os, sys
os.read(0, 1)
sys.path[:] = sys.argv[2:]
from cleanstage.container.janitor import sweep_after_death
sweep_after_death(sys.argv[1])"""

# The daemon may still be creating a container that the dead process asked for.
_LINGER_SECONDS = 10
_GIVE_UP_SECONDS = 600


@contextlib.contextmanager
def janitor(run_id: str) -> Iterator[None]:
    """Containers labelled with `run_id` are removed when the block ends, or this process dies."""
    path = settings.cache_dir("claims") / f"{_prefix(run_id)}.{uuid.uuid4().hex}"
    claim = FileLock(path, thread_local=False)
    claim.acquire()
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WAIT, run_id, *map(os.path.abspath, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin
    try:
        yield
    finally:
        try:
            claim.release()
            path.unlink(missing_ok=True)
            # After an interrupt other threads may still be creating containers: let the janitor linger.
            if sweep(run_id) and not isinstance(sys.exception(), KeyboardInterrupt):
                process.kill()
                process.wait()
        finally:
            process.stdin.close()


def _prefix(run_id: str) -> str:
    return hashlib.sha256(run_id.encode()).hexdigest()[:24]


def claims(run_id: str) -> dict[Path, bool]:
    """The claims on a run from this machine, each with whether its process lives."""
    return {path: _held(path) for path in settings.cache_dir("claims").glob(f"{_prefix(run_id)}.*")}


def live_claims() -> bool:
    """Whether any run or bake is under way on this machine."""
    return any(map(_held, settings.cache_dir("claims").iterdir()))


def _held(path: Path) -> bool:
    try:
        # Long enough to outlast another process that is only looking, as this one is.
        with FileLock(path, timeout=0.05, poll_interval=0.02):
            return False
    except Timeout:
        return True


def remove(container: str) -> None:
    """Removes it with its volumes, and returns when it is gone."""
    from docker.errors import APIError

    try:
        client().api.remove_container(container, force=True, v=True)
    except APIError as error:
        if error.status_code == 409:  # it is removing itself, and may be gone before the wait begins
            with contextlib.suppress(APIError):
                client().api.wait(container, timeout=60, condition="removed")
        elif error.status_code != 404:
            raise


def sweep(run_id: str) -> bool:
    """Removes the run's containers, unless a live process claims it. Returns whether the work is done."""
    from docker.errors import DockerException

    try:
        found = client().api.containers(all=True, quiet=True, filters={"label": f"{RUN_LABEL}={run_id}"})
        # Asked after the listing, so a process that starts just now has nothing on the list.
        if not found or any(claims(run_id).values()):
            return True
        done = True
        for container in found:
            try:
                remove(container["Id"])
            except DockerException:
                done = False
    except EnvironmentFailure:
        return True
    except (DockerException, OSError):
        return False
    return done


def sweep_after_death(run_id: str) -> None:
    start = time.monotonic()
    while (waited := time.monotonic() - start) < _GIVE_UP_SECONDS:
        if sweep(run_id) and waited > _LINGER_SECONDS:
            break
        time.sleep(0.5)
    for path, alive in claims(run_id).items():
        if not alive:
            path.unlink(missing_ok=True)
