"""One attempt at one request: the only place where a model's endpoint is spoken to."""

import codecs
import json
import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

import httpx

from cleanstage.errors import AgentStop
from cleanstage.models.endpoint import Endpoint
from cleanstage.models.faults import Failure, Garbled, error_in, quoted, refusal
from cleanstage.models.providers.base import DONE, SHAPE_ERRORS, Api, Cut, Json, well_formed

_LARGEST_BODY = 64 * 2**20
_LINE_END = re.compile(r"\r\n|\n|\r")
# An event of more lines than these is parsed only at its blank line, as each attempt reads it all.
_SHORT_EVENT = 8


@dataclass
class Response:
    """A whole and well-formed answer. A stream is read to its end before anything acts on it."""

    text: str = ""
    """As the server sent it, without the key."""
    body: Json = field(default_factory=dict)
    seconds: float = 0
    first_token_seconds: float | None = None


def new_client() -> httpx.Client:
    return httpx.Client(limits=httpx.Limits(max_connections=None, max_keepalive_connections=64))


def is_stream(text: str) -> bool:
    return text.lstrip().startswith(("data:", "event:", "id:", "retry:", ":"))


def attempt(
    client: httpx.Client,
    endpoint: Endpoint,
    api: Api,
    request: Json,
    headers: Mapping[str, str],
    *,
    timeout: float,
    clock: float = math.inf,
) -> Response:
    """Raises `Failure`, or `AgentStop` if the model is still writing after `clock` seconds."""
    url = endpoint.shown(api.path)
    began = time.monotonic()
    try:
        with client.stream(
            "POST",
            endpoint.url(api.path),
            content=json.dumps(request, separators=(",", ":")).encode(),
            headers={**endpoint.headers(), **headers},
            timeout=timeout,
        ) as answer:
            reading = _Reading(api, began, timeout, clock)
            try:
                body = reading.read(answer.iter_bytes(), answer.is_success)
                if not answer.is_success or error_in(body):
                    error_body = json.dumps(body) if reading.streamed else reading.text()
                    raise refusal(endpoint, url, answer.status_code, answer.headers, error_body)
                text = endpoint.redact(reading.text(), error=False)
                whole = endpoint.redact(json.dumps(well_formed(body)), error=False)
                body = json.loads(whole)
                reply = api.reply(body)
                if reply and not reply.message.calls and (reason := api.unknown_finish(body)):
                    raise Garbled(f"a reply that ended for the unknown reason {quoted(str(reason))}")
                if "[key]" in whole and reread(api, text).body != body:
                    # The key came in pieces, which only the assembled body shows.
                    text = whole
            except SHAPE_ERRORS as error:
                what = str(error) if isinstance(error, Garbled) else "a body that is not this API's JSON"
                text = endpoint.redact(reading.text())
                cut = isinstance(error, Cut)
                cause = f"{url} answered HTTP {answer.status_code} with {what}: {quoted(text)}"
                mend = None if cut else "Check the base URL. `cleanstage ping` tells more."
                raise Failure(
                    "garbled", cause, mend, answer.status_code, text, math.inf if cut else 3
                ) from None
            return Response(text, body, time.monotonic() - began, reading.first_token)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _unreachable(endpoint, url, error, timeout) from None


def reread(api: Api, text: str) -> Response:
    """A recorded answer, as it was read the first time."""
    body = api.assemble(list(events([text]))) if is_stream(text) else json.loads(text)
    return Response(text, well_formed(body))


def _unreachable(endpoint: Endpoint, url: str, error: Exception, timeout: float) -> Failure:
    why = endpoint.redact(str(error) or type(error).__name__)
    proxy = endpoint.proxy()
    way = f" through the proxy {proxy}" if proxy else ""
    if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
        cause = f"{url} was silent for {timeout:g} seconds{way}"
        return Failure("outage", cause, "If the model is just slow, raise the agent's `timeout`.", retries=2)
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError | httpx.InvalidURL):
        mend = (
            "Check that the proxy is up, or add the endpoint's host to NO_PROXY."
            if proxy
            else "Check that the server is up, and the base URL's host and port."
        )
        return Failure("outage", f"cannot connect to {url}{way}: {why}", mend, retries=3, connected=False)
    return Failure("outage", f"the answer of {url}{way} was cut: {why}", retries=math.inf)


class _Reading:
    """Tells a stream from a plain body by its content, since servers mislabel both."""

    def __init__(self, api: Api, began: float, timeout: float, clock: float) -> None:
        self._api, self._began, self._timeout, self._clock = api, began, timeout, clock
        self._last_progress = began
        self._pieces: list[str] = []
        self.streamed = False
        self.first_token: float | None = None

    def text(self) -> str:
        return "".join(self._pieces)

    def read(self, chunks: Iterable[bytes], success: bool) -> Json:
        pieces = self._decode(chunks)
        start = ""
        for piece in pieces:
            start = (start + piece).lstrip()
            if len(start) > len("retry:"):
                break
        self.streamed = success and is_stream(start)
        if not self.streamed:
            for _ in pieces:
                pass
            return dict(json.loads(self.text()).items()) if success else {}
        seen = []
        for event in events(chain([self.text()], pieces)):
            if error_in(event):
                return event
            seen.append(event)
            # Some servers leave the connection open after the stream's end.
            if self._api.is_last(event):
                self._pieces.append("\n\n")
                break
            if self._api.is_token(event):
                self._last_progress = time.monotonic()
                self.first_token = self.first_token or self._last_progress - self._began
                if self._last_progress - self._began > self._clock:
                    raise AgentStop("timeout", "the agent's time ran out while its model was writing")
        return self._api.assemble(seen)

    def _decode(self, chunks: Iterable[bytes]) -> Iterator[str]:
        size = 0
        for piece in codecs.iterdecode(chunks, "utf-8-sig", "replace"):
            # Keep-alive comments and blanks hold the socket open for ever, and are no progress.
            if time.monotonic() - self._last_progress > self._timeout:
                raise httpx.ReadTimeout("no progress")
            if (size := size + len(piece)) > _LARGEST_BODY:
                raise Garbled(f"a body of more than {_LARGEST_BODY >> 20} MB")
            self._pieces.append(piece)
            yield piece


def events(pieces: Iterable[str]) -> Iterator[Json]:
    """The data of server-sent events."""
    data: list[str] = []
    for line in _lines(chain(pieces, ["\r\n\r\n"])):
        if line.startswith("data:"):
            value = line[5:].strip()
            if value or data:
                data.append(value)
        elif line:
            continue
        if not data or (line and len(data) > _SHORT_EVENT):
            continue
        # Some servers leave out the blank line, so an event ends as soon as it is whole.
        try:
            event = DONE if data == ["[DONE]"] else json.loads("\n".join(data))
        except ValueError:
            if line:
                continue
            raise Cut("a stream that was cut within an event") from None
        data.clear()
        yield event


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    """Lines end at CR or LF alone, never at Unicode's other breaks. Each piece is searched once."""
    unfinished: list[str] = []
    after_return = False
    for piece in filter(None, pieces):
        # A CRLF may be split between two pieces.
        fresh = piece.removeprefix("\n") if after_return else piece
        after_return = piece.endswith("\r")
        *ends, rest = _LINE_END.split(fresh)
        for end in ends:
            yield "".join([*unfinished, end])
            unfinished.clear()
        unfinished.append(rest)
