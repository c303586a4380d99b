"""The one connection to the container engine, which is Docker or Podman."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cleanstage.errors import EnvironmentFailure

if TYPE_CHECKING:
    from docker import DockerClient

RUN_LABEL = "cleanstage.run"

_OLDEST_API = "1.41"
_DISK_IS_FULL = ("no space left on device", "disk quota exceeded")
_DISK_MEND = "Free some of the engine's disk, as with `cleanstage clean --images` or `docker system prune`."
_CHOOSING_VARIABLES = (
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_CERT_PATH",
    "DOCKER_TLS_VERIFY",
)
_LIMITS = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU", "PidsLimit": "processes"}

_lock = threading.Lock()
_clients: dict[tuple[str | None, ...], DockerClient] = {}


class DiskFull(EnvironmentFailure):
    """Of the engine. Whatever was being built or loaded is not at fault."""


@dataclass(frozen=True)
class Engine:
    """What the engine says of itself. Its machine may be another than this one."""

    name: str
    version: str
    architecture: str
    system: str
    kernel: str
    storage_driver: str
    cores: int
    memory: int
    limits_not_enforced: tuple[str, ...]


def client() -> DockerClient:
    """All threads share it."""
    key = tuple(os.environ.get(name) for name in _CHOOSING_VARIABLES)
    with _lock:
        if key not in _clients:
            _clients[key] = _connect(settings())
        return _clients[key]


def settings() -> dict[str, str]:
    """The environment, with what ~/.testcontainers.properties says of the engine.

    As in every Testcontainers library, `tc.host` comes first, then DOCKER_HOST, then `docker.host`. With
    none of them, docker-py takes the current Docker context.
    """
    from testcontainers.core.config import testcontainers_config

    # Java's tools write a colon with a backslash before it.
    properties = {
        key: value.replace("\\:", ":") for key, value in testcontainers_config.tc_properties.items()
    }
    variables = dict(os.environ)
    if properties.get("tc.host"):
        variables["DOCKER_HOST"] = properties["tc.host"]
    elif properties.get("docker.host") and not variables.get("DOCKER_HOST"):
        variables["DOCKER_HOST"] = properties["docker.host"]
    if properties.get("docker.cert.path"):
        variables.setdefault("DOCKER_CERT_PATH", properties["docker.cert.path"])
    if properties.get("docker.tls.verify") in ("1", "true"):
        variables.setdefault("DOCKER_TLS_VERIFY", "1")
    return variables


def _connect(variables: dict[str, str]) -> DockerClient:
    import docker
    from docker.utils import version_lt

    where = variables.get("DOCKER_HOST") or variables.get("DOCKER_CONTEXT") or "the current context"

    def connect(version: str) -> DockerClient:
        connected = docker.from_env(
            environment=variables, version=version, timeout=600, max_pool_size=128, use_ssh_client=True
        )
        # Otherwise requests may use a proxy, and lets REQUESTS_CA_BUNDLE replace the engine's own CA.
        connected.api.trust_env = False
        return connected

    try:
        # A client that is given no version asks for it at once, before `trust_env` can be set.
        asking = connect(_OLDEST_API)
        version = asking.api.version(api_version=False)
        asking.close()
        if version_lt(version["ApiVersion"], _OLDEST_API) or version.get("Os", "linux") != "linux":
            raise EnvironmentFailure(
                f"the engine at {where} is version {version.get('Version')} for {version.get('Os')}, "
                f"with API {version['ApiVersion']}",
                mend="Use Docker 20.10 or later, or Podman 5 or later, with Linux containers.",
            )
        return connect(version["ApiVersion"])
    except (docker.errors.DockerException, OSError, KeyError) as error:
        cause = _root_cause(error)
        if isinstance(cause, NameError):
            # docker-py defines its ssh adapter only if it can import paramiko.
            raise EnvironmentFailure(
                f"cannot reach Docker at {where}: an ssh:// address needs the package paramiko",
                mend="Install it with `pip install 'cleanstage[ssh]'`.",
            ) from None
        raise EnvironmentFailure(f"cannot reach Docker at {where}: {cause}", mend=_mend_for(cause)) from None


def _mend_for(cause: BaseException) -> str:
    import ssl

    if isinstance(cause, PermissionError):
        return "Add your user to the `docker` group, or use rootless Docker."
    if isinstance(cause, ssl.SSLError):
        return "Check that DOCKER_CERT_PATH holds this engine's ca.pem, cert.pem and key.pem."
    return (
        "Start Docker or `podman system service`, or name a running engine with DOCKER_HOST or "
        "`docker context use`."
    )


def describe() -> Engine:
    return _describe(client())


@functools.cache
def _describe(connected: DockerClient) -> Engine:
    with docker_errors("describe itself"):
        version, info = connected.version(), connected.info()
    is_podman = any("podman" in part["Name"].lower() for part in version.get("Components") or [])
    return Engine(
        name="Podman" if is_podman else "Docker",
        version=info.get("ServerVersion") or version["Version"],
        architecture=info.get("Architecture", ""),
        system=info.get("OperatingSystem", ""),
        kernel=info.get("KernelVersion", ""),
        storage_driver=info.get("Driver", ""),
        cores=info.get("NCPU") or 1,
        memory=info.get("MemTotal") or 0,
        limits_not_enforced=tuple(name for key, name in _LIMITS.items() if not info.get(key)),
    )


def _root_cause(error: BaseException) -> BaseException:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return error


@contextmanager
def docker_errors(doing: str) -> Iterator[None]:
    """Turns whatever the engine or the connection to it raises into an `EnvironmentFailure`."""
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        raise engine_failure(doing, str(getattr(error, "explanation", None) or _root_cause(error))) from None


def engine_failure(doing: str, words: str) -> EnvironmentFailure:
    """`words` are the engine's own."""
    mend = "Run `cleanstage doctor`."
    if _tells_of_a_full_disk(words):
        mend = _DISK_MEND
    return EnvironmentFailure(f"Docker failed to {doing}: {words}", mend=mend)


def check_disk(log: str) -> None:
    """For a failure that would otherwise be put down to the user's files."""
    for line in reversed(log.splitlines()):
        if _tells_of_a_full_disk(line):
            raise DiskFull(f"the engine's disk is full: {line.strip()}", mend=_DISK_MEND)


def _tells_of_a_full_disk(words: str) -> bool:
    return any(sign in words.lower() for sign in _DISK_IS_FULL)
