"""The one connection to Docker."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cleanstage.errors import EnvironmentFailure

if TYPE_CHECKING:
    from docker import DockerClient

RUN_LABEL = "cleanstage.run"

_lock = threading.Lock()
_clients: dict[tuple[str | None, ...], DockerClient] = {}


def client() -> DockerClient:
    """The daemon that DOCKER_HOST or the Docker context names. All threads share it."""
    key = tuple(os.environ.get(name) for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"))
    with _lock:
        if key not in _clients:
            _clients[key] = _connect()
        return _clients[key]


def _connect() -> DockerClient:
    import docker

    try:
        connected = docker.from_env(timeout=600, max_pool_size=128)
    except (docker.errors.DockerException, OSError) as error:
        where = os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT") or "the current context"
        cause = _root_cause(error)
        mend = (
            "Add your user to the `docker` group, or use rootless Docker."
            if isinstance(cause, PermissionError)
            else "Start Docker, or name a running daemon with DOCKER_HOST or `docker context use`."
        )
        raise EnvironmentFailure(f"cannot reach Docker at {where}: {cause}", mend=mend) from None
    # Otherwise requests searches the environment and ~/.netrc for every call, and may use a proxy.
    connected.api.trust_env = False
    return connected


def _root_cause(error: BaseException) -> BaseException:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return error


@contextmanager
def docker_errors(doing: str) -> Iterator[None]:
    """Turns whatever the daemon or the connection to it raises into an `EnvironmentFailure`."""
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        cause = getattr(error, "explanation", None) or _root_cause(error)
        raise EnvironmentFailure(
            f"Docker failed to {doing}: {cause}", mend="Run `cleanstage doctor`."
        ) from None
