"""Images on the daemon: find one, make one once, build one from a Dockerfile."""

import contextlib
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import IO, Any

import docker.errors
from filelock import FileLock, Timeout

from cleanstage import settings
from cleanstage.container.engine import client
from cleanstage.watcher import SILENT, Watcher

LABEL = "cleanstage.image"
"""On every image that we make. Its value is the kind: debian, base, packages, world and so on."""


class BuildFailure(Exception):
    """Holds the end of the log. Whose fault it is, only the caller knows."""

    def __init__(self, log: str, step: int = 0) -> None:
        super().__init__(log)
        self.log = log
        self.step = step


def details(tag: str) -> dict[str, Any]:
    return client().images.get(tag).attrs


def inspect(tag: str) -> dict[str, Any] | None:
    try:
        return details(tag)
    except docker.errors.NotFound:
        return None


def variables(tag: str) -> dict[str, str]:
    """The image's environment, with the PATH that Docker gives one that has none."""
    entries = (details(tag).get("Config") or {}).get("Env") or []
    default = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
    return default | dict(entry.partition("=")[::2] for entry in entries)


def architecture() -> str:
    """The daemon's, which need not be this machine's, as Docker and Debian name it: amd64, arm64."""
    return str(client().version()["Arch"])


@contextlib.contextmanager
def exclusive(name: str, watcher: Watcher = SILENT) -> Iterator[None]:
    """Keeps other threads and processes from making the same thing. A killed holder lets go."""
    lock = FileLock(settings.cache_dir("locks") / re.sub(r"[^\w.-]", "_", name))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        watcher.doing(f"Waiting for another process, which is making {name}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def ensure(tag: str, make: Callable[[], object], watcher: Watcher = SILENT) -> str:
    """Calls `make` unless the image exists, once however many ask at the same time."""
    if inspect(tag) is None:
        with exclusive(tag, watcher):
            if inspect(tag) is None:
                make()
    return tag


def build(
    context: IO[bytes],
    tag: str,
    kind: str,
    on_line: Callable[[str], None],
    arguments: dict[str, str] | None = None,
) -> None:
    """Builds from a tar file. A failure leaves neither a container nor the layers of earlier steps.

    If this process is killed, the daemon sees the connection close, and removes the build's container.
    """
    api = client().api
    log: deque[str] = deque(maxlen=20)
    made: list[str] = []
    step, reused = 0, False
    try:
        for event in api.build(
            fileobj=context,
            custom_context=True,
            tag=tag,
            labels={LABEL: kind},
            buildargs=arguments or {},
            rm=True,
            forcerm=True,
            decode=True,
        ):
            for line in re.sub(r"\x1b\[[0-9;]*m", "", event.get("stream", "")).splitlines():
                if started := re.match(r"Step (\d+)/\d+ : (\w+)", line):
                    step, reused = int(started[1]), started[2].upper() == "FROM"
                    log.clear()
                if line == " ---> Using cache":
                    reused = True
                elif layer := re.fullmatch(r" ---> ([0-9a-f]{12})", line):
                    made += [] if reused else [layer[1]]
                elif line.strip() and not re.match(" ---> |Removing intermediate", line):
                    log.append(line[:300])
                    on_line(line)
            if "error" in event:
                raise BuildFailure("\n".join([*log, event["error"].strip()[-300:]]), step)
    except BaseException as error:
        for layer_id in reversed(made):
            with contextlib.suppress(docker.errors.APIError):
                api.remove_image(layer_id, noprune=True)
        if isinstance(error, docker.errors.APIError):
            raise BuildFailure(str(error.explanation)) from None
        raise
