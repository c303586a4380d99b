"""HTTP/1.1 on one connection, for a function from a request to a response."""

from __future__ import annotations

import json
import socket
from collections.abc import Callable, Iterable, Iterator
from email.message import Message
from http.server import BaseHTTPRequestHandler
from io import BufferedIOBase
from typing import Any
from urllib.parse import parse_qsl, unquote

_BLOCK = 2**16
_LARGEST_BODY = 2**23


class BadRequest(Exception):
    pass


class Request:
    def __init__(self, method: str, target: str, headers: Message, stream: BufferedIOBase) -> None:
        path, _, query = target.partition("?")
        self.method = method
        self.path = unquote(path)
        self.pairs = parse_qsl(query, keep_blank_values=True)
        self.query = dict(self.pairs)
        self.headers = headers
        self.blocks = self._blocks(stream)
        """The body, which can be read once."""

    def _blocks(self, stream: BufferedIOBase) -> Iterator[bytes]:
        if "chunked" in self.headers.get("Transfer-Encoding", "").lower():
            yield from _chunks(stream)
        else:
            yield from _exactly(stream, _size(self.headers.get("Content-Length", "0"), 10))

    def body(self) -> bytes:
        body = bytearray()
        for block in self.blocks:
            body += block
            if len(body) > _LARGEST_BODY:
                raise BadRequest(f"the body is larger than {_LARGEST_BODY} bytes")
        return bytes(body)


class Response:
    def __init__(
        self, status: int, body: bytes | Iterable[bytes] = b"", headers: dict[str, str] | None = None
    ) -> None:
        """A body that comes in blocks needs its Content-Length among the headers."""
        self.status = status
        self.blocks = [body] if isinstance(body, bytes) else body
        self.headers = {"Content-Length": str(len(body))} if isinstance(body, bytes) else {}
        self.headers |= headers or {}


def json_response(status: int, value: Any) -> Response:
    return Response(status, json.dumps(value).encode(), {"Content-Type": "application/json"})


def _size(text: str, base: int) -> int:
    try:
        if (size := int(text, base)) >= 0:
            return size
    except ValueError:
        pass
    raise BadRequest(f"{text[:20]!r} is no length")


def _exactly(stream: BufferedIOBase, size: int) -> Iterator[bytes]:
    while size:
        if not (block := stream.read(min(size, _BLOCK))):
            raise BadRequest("the body ends early")
        size -= len(block)
        yield block


def _chunks(stream: BufferedIOBase) -> Iterator[bytes]:
    while size := _size(stream.readline(1024).partition(b";")[0].decode("latin-1"), 16):
        yield from _exactly(stream, size)
        stream.readline(2)
    while stream.readline(1024).strip():
        pass


def talk(connection: socket.socket, respond: Callable[[Request], Response]) -> None:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self) -> None:
            request = Request(self.command, self.path, self.headers, self.rfile)
            try:
                response = respond(request)
                for _ in request.blocks:
                    pass
            except BadRequest as error:
                response = json_response(400, {"error": {"message": str(error)}})
                response.headers["Connection"] = "close"
            self.send_response_only(response.status)
            for name, value in response.headers.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD" and response.status not in (204, 304):
                for block in response.blocks:
                    self.wfile.write(block)

        def __getattr__(self, name: str) -> Callable[[], None]:
            """Every method is passed on, so that a request with an odd one is recorded too."""
            if not name.startswith("do_"):
                raise AttributeError(name)
            return self.answer

        def log_message(self, format: str, *args: Any) -> None:
            pass

    Handler(connection, ("127.0.0.1", 0), None)  # type: ignore[arg-type]
