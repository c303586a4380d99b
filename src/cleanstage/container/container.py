"""One container, and the stream to its guest. Nothing that comes from it is trusted."""

from __future__ import annotations

import contextlib
import functools
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any, Self

from cleanstage.container import janitor
from cleanstage.container.engine import RUN_LABEL, client, docker_errors
from cleanstage.errors import CleanstageError, EnvironmentFailure, InputError
from cleanstage.guest import wire
from cleanstage.suite.world import Resources

GRACE_SECONDS = 120.0
"""Seconds that the guest gets to answer, beyond what the work itself is allowed."""

# To make users and their files, to become them, to stop their processes, and to serve on low ports.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"]
_DOCKER_FRAME = struct.Struct("!B3xI")
_STDOUT = 1
_MAX_LOG = 32 * 1024


@functools.cache
def _session_labels() -> dict[str, str]:
    """They put a container in this process's Testcontainers session, for that project's tools and reaper.

    Its `create` is not used, as it pulls an image that is missing.
    """
    from testcontainers.core.labels import create_labels

    return create_labels("", None)


class Container:
    """As a context manager it starts the container, and waits for its removal at the end.

    `resources` of None sets no limits, as for a bake. `files` is a tar file that is unpacked at /
    before the start. `root` keeps Docker's default capabilities, and `network` its default network.
    """

    def __init__(
        self,
        image: str,
        run_id: str,
        *,
        resources: Resources | None,
        entrypoint: list[str] | None = None,
        files: bytes | None = None,
        root: bool = False,
        network: bool = False,
    ) -> None:
        self.id = ""
        self.image = image
        self._files = files
        self._options = _options(resources, root, network)
        self._options["labels"] = _session_labels() | {RUN_LABEL: run_id}
        if entrypoint:
            self._options["entrypoint"] = entrypoint
        self._handlers: dict[str, Callable[[wire.Channel], object]] = {}
        self._stream = wire.Stream(self._write, self._accept, host=True)
        self._socket: Any = None
        self._log = bytearray()
        self._responsive = True

    def start(self) -> Self:
        try:
            with docker_errors("start a container"):
                self._start()
        except BaseException:
            self.remove()
            raise
        return self

    def _start(self) -> None:
        created = client().containers.create(self.image, **self._options)
        self.id = str(created.id)
        if (network := created.attrs["HostConfig"]["NetworkMode"]) != self._options["network"]:
            raise EnvironmentFailure(
                f"the container was given the network {network}, which was not asked for"
            )
        if self._files:
            created.put_archive("/", self._files)
        # Attached before the start, so that a guest that dies at once still leaves its last words.
        self._attached = client().api.attach_socket(
            self.id, params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        )
        self._socket = getattr(self._attached, "_sock", self._attached)
        self._socket.settimeout(GRACE_SECONDS)
        if getattr(self._socket, "family", None) in (socket.AF_INET, socket.AF_INET6):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._listen, name=f"stream-{self.id[:12]}", daemon=True).start()
        created.start()

    def close(self, why: str = "the container was closed") -> None:
        """Ends the stream, at which the guest exits and the container removes itself. Does not wait."""
        self._stream.fail(why)
        if self._socket is not None:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        if not self._responsive:
            self._responsive = True
            self.remove()

    def remove(self) -> None:
        """Returns when the container is gone. If Docker fails here, the janitor tries again."""
        self.close()
        if self.id:
            with contextlib.suppress(OSError):
                janitor.remove(self.id)

    __enter__ = start

    def __exit__(self, *_: object) -> None:
        self.remove()

    @property
    def alive(self) -> bool:
        return self._responsive and not self._stream.failure

    @property
    def log(self) -> str:
        """The end of what the guest wrote to its stderr."""
        return self._log.decode(errors="backslashreplace")

    def call(self, op: str, /, timeout: float = 0, **arguments: Any) -> Any:
        """Calls a function under `guest/ops`. `timeout` is the seconds that its work may take."""
        with self.open(op, timeout, **arguments) as channel:
            return result_of(channel.receive())

    @contextlib.contextmanager
    def open(self, op: str, /, timeout: float = 0, **arguments: Any) -> Iterator[wire.Channel]:
        """A channel to such a function. A broken or silent stream is an `EnvironmentFailure`."""
        try:
            with self._stream.open(op) as channel:
                channel.timeout = timeout + GRACE_SECONDS
                channel.send(arguments)
                yield channel
        except (wire.WireError, TimeoutError) as error:
            self._responsive = False
            last_words = f"\n{self.log[-2000:]}" if self._log else ""
            raise EnvironmentFailure(f"lost the container: {error}{last_words}") from None

    def rows(self, op: str, /, timeout: float = 600, **arguments: Any) -> Rows:
        """For the functions of `ops/diff.py`, which send rows before their result."""
        return Rows(self.open(op, timeout, **arguments))

    def unpack(self, tar: bytes | Callable[[IO[bytes]], object], folder: str, **options: Any) -> None:
        """Unpacks a tar file, or what a function writes as one. See `ops/files.py` for the options."""
        with self.open("files.unpack", 600, folder=folder, **options) as channel:
            if isinstance(tar, bytes):
                channel.write(tar)
            else:
                tar(channel)  # type: ignore[arg-type]
            channel.finish()
            result_of(channel.receive())

    def listen(self, name: str, handler: Callable[[wire.Channel], object], **where: Any) -> int:
        """Opens a port on the container's loopback, and returns it. See `ops/relay.py` for `where`.

        `handler` gets each connection as a channel, on a thread of its own.
        """
        self._handlers[name] = handler
        return int(self.call("relay.listen", name=name, **where))

    def _accept(self, channel: wire.Channel) -> None:
        def serve() -> None:
            with channel, contextlib.suppress(OSError):
                if handler := self._handlers.get(channel.name):
                    handler(channel)

        threading.Thread(target=serve, daemon=True).start()

    def _write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def _listen(self) -> None:
        """Takes Docker's frames apart: stdout is the stream, and stderr the guest's log."""
        pending, source, left = b"", 0, 0
        try:
            while not self._stream.failure:
                try:
                    data = self._socket.recv(wire.MAX_FRAME)
                except TimeoutError:
                    continue
                if not data:
                    break
                view = memoryview(pending + data)
                while len(view) >= (1 if left else _DOCKER_FRAME.size):
                    if not left:
                        source, left = _DOCKER_FRAME.unpack_from(view)
                        view = view[_DOCKER_FRAME.size :]
                    part, view = bytes(view[:left]), view[left:]
                    left -= len(part)
                    if source == _STDOUT:
                        self._stream.feed(part)
                    else:
                        self._log = (self._log + part)[-_MAX_LOG:]
                pending = bytes(view)
            self._stream.fail("it stopped, or its stream was cut")
        except OSError as error:
            self._stream.fail(str(error))
        finally:
            with contextlib.suppress(OSError, ValueError):
                getattr(self._attached, "_response", self._attached).close()
                self._socket.close()


class Rows:
    """Iterate over it once. After that, `result` is the function's."""

    result: Any = None

    def __init__(self, opened: contextlib.AbstractContextManager[wire.Channel]) -> None:
        self._opened = opened

    def __iter__(self) -> Iterator[list[Any]]:
        with self._opened as channel:
            while isinstance(message := channel.receive(), dict) and "rows" in message:
                yield from message["rows"]
            self.result = result_of(message)


def result_of(message: Any) -> Any:
    """The result in a function's last message, or its error, raised."""
    match message:
        case {"result": result}:
            return result
        case {"error": {"cause": str(cause)}}:
            facts = message["error"]
            kind: type[CleanstageError] = InputError if facts.get("bad_input") else EnvironmentFailure
            raise kind(cause[-8000:], mend=facts.get("mend"), file=facts.get("file"), line=facts.get("line"))
    raise EnvironmentFailure(f"the guest gave no answer, but {str(message)[:200]}")


def _options(resources: Resources | None, root: bool, network: bool) -> dict[str, Any]:
    options: dict[str, Any] = {
        "stdin_open": True,
        "auto_remove": True,
        "user": "0:0",
        "working_dir": "/",
        "hostname": "stage",
        "network": "bridge" if network else "none",
        "network_disabled": not network,  # this halves the start
        "security_opt": ["no-new-privileges"],
        "log_config": {"type": "none"},
        "healthcheck": {"test": ["NONE"]},
        "use_config_proxy": network,
        "init": False,
    }
    if not root:
        options |= {"cap_drop": ["ALL"], "cap_add": _CAPABILITIES}
    if resources:
        options |= {
            "mem_limit": resources.memory,
            "memswap_limit": resources.memory,
            "cpu_period": 100_000,
            "cpu_quota": int(resources.cpus * 100_000),
            "pids_limit": resources.pids,
            "ulimits": [{"name": "core", "soft": 0, "hard": 0}],
        }
    return options
