"""One mailbox. All that is sent, by a tool or over SMTP, is kept in its folder `sent` and goes no further."""

from __future__ import annotations

from cleanstage.guest import records
from cleanstage.guest.servers.listen import listen, wait_for_resume
from cleanstage.guest.state import state
from cleanstage.guest.stores import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from email.message import Message
    from socket import socket

    from cleanstage.guest.stores import Record

SENT = "sent"
_MAX_CONTENT = 2**16


class Mail(Mapping):
    """`settings` has the `port`."""

    def create(self) -> None:
        super().create()
        state.world["environment"] |= {"SMTP_HOST": "127.0.0.1", "SMTP_PORT": str(self.settings["port"])}

    def start(self) -> None:
        listen(self.settings["port"], self._talk)

    def _talk(self, connection: socket) -> None:
        from cleanstage.guest.stores.mail import smtp

        smtp.talk(connection, self._deliver)

    def _deliver(self, sender: str, recipients: list[str], raw: bytes) -> str:
        """The envelope says who gets a message, whatever its headers claim."""
        message = parse(raw, is_sent=True)
        left = {address.lower(): address for address in recipients}
        for field in ("to", "cc"):
            message[field] = [
                left.pop(address)
                for address in dict.fromkeys(map(str.lower, message[field]))
                if address in left
            ]
        message["bcc"] = []
        message["bcc" if message["to"] or message["cc"] else "to"] = list(left.values())
        message["from"] = message["from"] or sender
        # A time would make the same message differ from trial to trial.
        message.pop("date", None)
        wait_for_resume()
        return self.add(message | {"folder": SENT})

    def add(self, fields: Record) -> str:
        record = {"folder": "inbox", "from": "", "to": [], "cc": [], "bcc": [], "subject": "", "body": ""}
        record |= {"attachments": []} | fields
        record["body"] = str(record["body"]).replace("\r\n", "\n").rstrip()
        with self.lock:
            self.data[key := self.next_key()] = record
        return key


def addresses(written: list[str]) -> list[str]:
    """The bare addresses, without the names beside them."""
    import re
    from email.utils import getaddresses

    # Outlook parts addresses with semicolons.
    parts = [part for text in written for part in re.findall(r'(?:"[^"]*"|[^;])+', text)]
    # It also leaves the comma of `Last, First <address>` unquoted.
    parts = [re.sub(r'(^|(?<=>),)[^<>@",]*,[^<>@"]*(?=<)', r"\1", part) for part in parts]
    return [address for part in parts for _, address in getaddresses([part.strip(", ")]) if address]


def parse(raw: bytes, *, is_sent: bool = False) -> Record:
    # The older API is used because it takes any malformed header without raising.
    from email import message_from_string

    message = message_from_string(raw.decode("ascii", "surrogateescape"))
    headers: dict[str, str] = {}
    for name, value in message.raw_items():
        text = _text(value.encode("ascii", "surrogateescape"), None)
        earlier = headers.get(name.lower())
        headers[name.lower()] = f"{earlier};{text}" if earlier else text
    parts = [part for part in message.walk() if not part.is_multipart()]
    inline = [part for part in parts if not part.get_filename() and part.get_content_maintype() == "text"]
    body = min(inline, key=lambda part: part.get_content_subtype() != "plain", default=None)
    record: Record = {field: addresses([headers.get(field, "")]) for field in ("to", "cc", "bcc")}
    record["from"] = next(iter(addresses([headers.get("from", "")])), "")
    record["subject"] = _decoded(headers.get("subject", ""))
    record["body"] = _text(_payload(body), body.get_content_charset()) if body is not None else ""
    # Further texts, such as the HTML twin of the body, reach the reader too.
    record["attachments"] = [_attachment(part, is_sent) for part in parts if part is not body]
    return record | ({"date": headers["date"]} if "date" in headers else {})


def _payload(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _text(data: bytes, charset: str | None) -> str:
    try:
        return data.decode(charset if charset and charset != "us-ascii" else "utf-8", "backslashreplace")
    except (LookupError, ValueError):
        return data.decode(errors="backslashreplace")


def _decoded(header: str) -> str:
    from email.errors import HeaderParseError
    from email.header import decode_header, make_header

    header = header.replace("\r", "").replace("\n", "")
    try:
        return str(make_header(decode_header(header))) if header.isascii() else header
    except (HeaderParseError, LookupError, ValueError):
        return header


def _attachment(part: Message, is_sent: bool) -> Record:
    data = _payload(part)
    record = {"name": _decoded(part.get_filename() or ""), "type": part.get_content_type(), "size": len(data)}
    record["sha256"] = records.sha256(data).hexdigest()
    if len(data) > _MAX_CONTENT:
        return record
    # What leaves must be open to checks, and programs often send text as application/octet-stream.
    if part.get_content_maintype() == "text" or (is_sent and _is_text(data)):
        record["content"] = _text(data, part.get_content_charset()).replace("\r\n", "\n")
    return record


def _is_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


STORE = Mail
