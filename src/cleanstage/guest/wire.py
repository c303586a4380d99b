"""Many byte channels on one stream. Host and guest both use this file.

A frame is a kind, a channel number and a length, then that many bytes. Either side opens
channels: the host numbers them odd, the guest even. A sender may be one window ahead of the
reader, so a slow channel holds up no other, and neither side need believe the other's sizes.
"""

from __future__ import annotations

import struct
import threading
from collections import deque

from cleanstage.guest import quick_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_FRAME = 256 * 1024
WINDOW = 4 * MAX_FRAME
MAX_MESSAGE = 64 * 2**20
MAX_CHANNELS = 512

OPEN, DATA, CREDIT, FINISH, CLOSE = range(1, 6)
HEADER = struct.Struct("!BII")
LENGTH = struct.Struct("!I")


class WireError(ConnectionError):
    """The stream or the channel is gone, or the other side broke the protocol."""


def encode(message: Any) -> bytes:
    body = quick_json.dumps(message).encode()
    if len(body) > MAX_MESSAGE:
        raise WireError(f"a message of {len(body):,} bytes is over the limit of {MAX_MESSAGE:,}")
    return LENGTH.pack(len(body)) + body


def decode(read: Callable[[int], bytes]) -> Any:
    """Reads one message through `read`, which may return less than it is asked for."""

    def exactly(size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (more := read(min(size - len(data), WINDOW))):
                raise WireError("the other side closed the channel")
            data += more
        return data

    (size,) = LENGTH.unpack(exactly(LENGTH.size))
    if size > MAX_MESSAGE:
        raise WireError(f"a message of {size:,} bytes is over the limit of {MAX_MESSAGE:,}")
    try:
        return quick_json.loads(exactly(size))
    except (ValueError, RecursionError) as error:
        raise WireError(f"a message is not JSON: {error}") from None


class Channel:
    """Bytes both ways. `timeout` bounds each wait, and ends it with `TimeoutError`."""

    def __init__(self, stream: Stream, number: int, name: str) -> None:
        self.name = name
        self.timeout: float | None = None
        self._stream = stream
        self._number = number
        self._moved = threading.Condition()
        self._inbox: deque[bytes] = deque()
        self._may_send = WINDOW
        self._may_receive = WINDOW
        self._consumed = 0
        self._finished = False
        self._closed = False

    def read(self, size: int = MAX_FRAME) -> bytes:
        """Up to `size` bytes, or none at the end."""
        with self._moved:
            self._wait(lambda: self._inbox or self._finished)
            if not self._inbox:
                if self._stream.failure:
                    raise WireError(self._stream.failure)
                return b""
            data = self._inbox.popleft()
            if len(data) > size:
                self._inbox.appendleft(data[size:])
                data = data[:size]
            self._consumed += len(data)
            credit = self._consumed if self._consumed >= WINDOW // 2 and not self._finished else 0
            self._consumed -= credit
            self._may_receive += credit
        if credit:
            self._stream.send(CREDIT, self._number, LENGTH.pack(credit))
        return data

    def write(self, data: bytes) -> int:
        sent = 0
        while sent < len(data):
            with self._moved:
                self._wait(lambda: self._may_send or self._closed)
                if self._closed:
                    raise WireError(self._stream.failure or "the other side closed the channel")
                size = min(len(data) - sent, self._may_send, MAX_FRAME)
                self._may_send -= size
            self._stream.send(DATA, self._number, data[sent : sent + size])
            sent += size
        return sent

    def send(self, message: Any) -> None:
        self.write(encode(message))

    def receive(self) -> Any:
        return decode(self.read)

    def finish(self) -> None:
        """Says that nothing more will be written. Reading goes on."""
        self._stream.send(FINISH, self._number)

    def close(self) -> None:
        if self._stream.forget(self._number):
            self.on_frame(CLOSE, b"")
            self._stream.send(CLOSE, self._number)

    def __enter__(self) -> Channel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, ready: Callable[[], object]) -> None:
        if not self._moved.wait_for(ready, self.timeout):
            raise TimeoutError(f"no answer to {self.name} within {self.timeout:.0f} seconds")

    def on_frame(self, kind: int, payload: bytes) -> None:
        with self._moved:
            if kind == DATA:
                self._may_receive -= len(payload)
                if self._may_receive < 0 or not payload:
                    raise WireError("the other side sent more than its window, or an empty frame")
                self._inbox.append(payload)
            elif kind == CREDIT:
                if len(payload) != LENGTH.size:
                    raise WireError("a credit frame has the wrong size")
                self._may_send += LENGTH.unpack(payload)[0]
            else:
                self._finished = True
                self._closed = self._closed or kind == CLOSE
            self._moved.notify_all()


class Stream:
    """One end of the stream. Its owner passes all that arrives to `feed`, and calls `fail` at the end.

    `accept` gets each channel that the other side opens, and must not block.
    """

    def __init__(
        self, write: Callable[[bytes], object], accept: Callable[[Channel], None], *, host: bool
    ) -> None:
        self.failure: str | None = None
        self._write = write
        self._accept = accept
        self._channels: dict[int, Channel] = {}
        self._next = 1 if host else 2
        self._buffer = bytearray()
        self._table = threading.Lock()
        self._writing = threading.Lock()

    def open(self, name: str) -> Channel:
        with self._table:
            if self.failure:
                raise WireError(self.failure)
            number, self._next = self._next, self._next + 2
            channel = self._channels[number] = Channel(self, number, name)
        self.send(OPEN, number, name.encode())
        return channel

    def send(self, kind: int, number: int, payload: bytes = b"") -> None:
        """A broken stream shows at the next read or write of a channel, not here."""
        try:
            with self._writing:
                if not self.failure:
                    self._write(HEADER.pack(kind, number, len(payload)) + payload)
        except (OSError, ValueError) as error:
            self.fail(f"the stream broke: {error}")

    def feed(self, data: bytes) -> None:
        self._buffer += data
        while len(self._buffer) >= HEADER.size:
            kind, number, size = HEADER.unpack_from(self._buffer)
            if not OPEN <= kind <= CLOSE or size > MAX_FRAME:
                raise WireError(f"not a frame: {bytes(self._buffer[:80])!r}")
            end = HEADER.size + size
            if len(self._buffer) < end:
                return
            payload = bytes(self._buffer[HEADER.size : end])
            del self._buffer[:end]
            if kind == OPEN:
                self._opened(number, payload[:200].decode(errors="replace"))
            elif channel := (self.forget(number) if kind == CLOSE else self._channels.get(number)):
                channel.on_frame(kind, payload)

    def _opened(self, number: int, name: str) -> None:
        with self._table:
            if number % 2 == self._next % 2 or number in self._channels:
                raise WireError(f"the other side may not open channel {number}")
            if len(self._channels) >= MAX_CHANNELS:
                raise WireError(f"more than {MAX_CHANNELS} channels are open")
            channel = self._channels[number] = Channel(self, number, name)
        self._accept(channel)

    def forget(self, number: int) -> Channel | None:
        with self._table:
            return self._channels.pop(number, None)

    def fail(self, why: str) -> None:
        with self._table:
            self.failure = self.failure or why
            channels, self._channels = self._channels, {}
        for channel in channels.values():
            channel.on_frame(CLOSE, b"")


def splice(channel: Channel, peer: Any) -> None:
    """Copies bytes both ways between a channel and a socket. Returns when the channel's side has ended."""

    def outward() -> None:
        try:
            while data := peer.recv(MAX_FRAME):
                channel.write(data)
        except OSError:
            pass
        channel.finish()

    channel.timeout = None
    thread = threading.Thread(target=outward, daemon=True)
    thread.start()
    try:
        while data := channel.read():
            peer.sendall(data)
        # After a mere `finish`, the peer's answer is still wanted.
        peer.shutdown(2 if channel._closed else 1)
    except OSError:
        try:  # noqa: SIM105 (contextlib would cost every trial an import)
            peer.shutdown(2)
        except OSError:
            pass
    thread.join()
    peer.close()
    channel.close()
