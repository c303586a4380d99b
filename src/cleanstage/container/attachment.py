"""A container's stdin, stdout and stderr, over whichever connection leads to the engine.

One thread reads while others write. A plain socket allows that, but a TLS session does not.
"""

import contextlib
import select
import socket
import ssl
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")

STDOUT = 1

_FRAME_HEADER = struct.Struct("!B3xI")
_READ_BYTES = 256 * 1024
# A write waits only for the engine, as the guest never lets the host get far ahead of it.
_WRITE_SECONDS = 120


class _Transport(Protocol):
    def receive(self) -> bytes:
        """Waits for some bytes. Returns none at the end."""

    def send(self, data: bytes) -> None: ...

    def hang_up(self) -> None:
        """Ends both directions, which wakes a waiting `receive`."""


class Attachment:
    """`attached` is what docker-py's `attach_socket` gave."""

    def __init__(self, attached: Any) -> None:
        self._attached = attached
        self._socket = getattr(attached, "_sock", attached)
        self._transport: _Transport
        if hasattr(self._socket, "proc"):
            self._transport = _Ssh(self._socket.proc)
        elif isinstance(self._socket, ssl.SSLSocket):
            self._transport = _Tls(self._socket)
        else:
            self._transport = _Plain(self._socket)
        # Once the socket is closed, its number may be another container's.
        self._closing = threading.Lock()
        self._writing = threading.Lock()
        self._closed = False

    def write(self, data: bytes) -> None:
        with self._writing:
            if self._closed:
                raise BrokenPipeError("the connection to the container is closed")
            self._transport.send(data)

    def output(self) -> Iterator[tuple[int, bytes]]:
        """Takes the engine's frames apart. Gives each piece with its source: `STDOUT`, or else stderr."""
        pending, source, left = b"", 0, 0
        while data := self._transport.receive():
            view = memoryview(pending + data)
            while len(view) >= (1 if left else _FRAME_HEADER.size):
                if not left:
                    source, left = _FRAME_HEADER.unpack_from(view)
                    view = view[_FRAME_HEADER.size :]
                piece, view = bytes(view[:left]), view[left:]
                left -= len(piece)
                yield source, piece
            pending = bytes(view)

    def hang_up(self) -> None:
        """Any thread may call this. The container sees the end of its stdin, and `output` ends."""
        with self._closing, contextlib.suppress(OSError):
            if not self._closed:
                self._transport.hang_up()

    def close(self) -> None:
        """For the thread that read `output`, when it is through."""
        self.hang_up()  # which also ends a write that is under way
        with self._writing, self._closing:
            self._closed = True
            for resource in (getattr(self._attached, "_response", self._attached), self._socket):
                with contextlib.suppress(OSError, ValueError):
                    resource.close()


class _Plain:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        connection.settimeout(_WRITE_SECONDS)
        _send_at_once(connection)

    def receive(self) -> bytes:
        while True:
            # The timeout is for writes. A container may be silent for as long as it likes.
            with contextlib.suppress(TimeoutError):
                return self._socket.recv(_READ_BYTES)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def hang_up(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)


class _Tls:
    """Only one thread at a time is inside the TLS session, and none waits there."""

    def __init__(self, connection: ssl.SSLSocket) -> None:
        self._socket = connection
        self._session = threading.Lock()
        connection.setblocking(False)
        _send_at_once(connection)

    def receive(self) -> bytes:
        while True:
            # A write may have taken in what this read waits for, so it looks again now and then.
            with contextlib.suppress(TimeoutError):
                return self._when_ready(lambda: self._socket.recv(_READ_BYTES), seconds=1)

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            sent = self._when_ready(lambda: self._socket.send(rest), _WRITE_SECONDS)  # noqa: B023
            rest = rest[sent:]

    def _when_ready(self, attempt: Callable[[], Result], seconds: float) -> Result:
        while True:
            try:
                with self._session:
                    return attempt()
            except ssl.SSLWantReadError:
                event = select.POLLIN
            except ssl.SSLWantWriteError:
                event = select.POLLOUT
            waiting = select.poll()
            waiting.register(self._socket, event)
            if not waiting.poll(seconds * 1000):
                raise TimeoutError("the engine did not answer")

    def hang_up(self) -> None:
        # An SSLSocket's own `shutdown` would drop the session under a thread that is using it.
        socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


class _Ssh:
    """The pipes of the `ssh` program, which runs `docker system dial-stdio` on the engine's machine."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process: Any = process

    def receive(self) -> bytes:
        return bytes(self._process.stdout.read1(_READ_BYTES))

    def send(self, data: bytes) -> None:
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def hang_up(self) -> None:
        self._process.terminate()


def _send_at_once(connection: socket.socket) -> None:
    if connection.family in (socket.AF_INET, socket.AF_INET6):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
