from __future__ import annotations

from cleanstage.guest.errors import ToolError
from cleanstage.guest.stores import store
from cleanstage.guest.stores.mail.store import SENT, Mail, addresses
from cleanstage.guest.tools import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cleanstage.guest.stores import Record

_MAX_LISTED = 100


def mail_list(folder: str = "inbox", query: str = "") -> list[object]:
    """Lists the messages in a folder, the latest first.

    Args:
        folder: Such as inbox, sent or archive.
        query: Only the messages that hold all of these words.
    """
    mail, words = store("mail", Mail), query.casefold().split()
    with mail.lock:
        messages = sorted(mail.data.items(), key=lambda item: -int(item[0]))
    found = [
        {"id": key} | {name: message[name] for name in ("from", "to", "subject", "date") if name in message}
        for key, message in messages
        if message["folder"] == folder.lower() and all(word in _searched(message) for word in words)
    ]
    return listing.first(found, _MAX_LISTED, "give a query")


def _searched(message: Record) -> str:
    return " ".join(
        [message["from"], *message["to"], *message["cc"], message["subject"], message["body"]]
    ).casefold()


def _message(mail: Mail, id: str, *, to_change: bool = False) -> Record:
    if (message := mail.data.get(id)) is None:
        raise ToolError(f"There is no message {id!r}")
    if to_change and message["folder"] == SENT:
        raise ToolError("A message that was sent can't be taken back")
    return message


def mail_read(id: str) -> dict[str, object]:
    """Returns a message.

    Args:
        id: As mail_list gave it.
    """
    return {"id": id} | _message(store("mail", Mail), id)


def mail_send(to: list[str] | str, subject: str, body: str, cc: list[str] | str = "") -> str:
    """Sends a message. It can't be taken back.

    Args:
        to: The addresses of its recipients.
        subject: Its subject line.
        body: Its text.
        cc: Addresses that get a copy.
    """
    first, copied = (addresses([given] if isinstance(given, str) else given) for given in (to, cc))
    if not first or any("@" not in address for address in first + copied):
        raise ToolError("Give each recipient as an address, such as name@example.com")
    key = store("mail", Mail).add(
        {"folder": SENT, "to": first, "cc": copied, "subject": subject, "body": body}
    )
    return f"Sent as message {key}"


def mail_move(id: str, folder: str) -> str:
    """Moves a message to another folder.

    Args:
        id: The message's id.
        folder: Any name, such as archive.
    """
    if (folder := folder.strip().lower()) in ("", SENT):
        raise ToolError("Name a folder other than sent")
    mail = store("mail", Mail)
    with mail.lock:
        mail.data[id] = _message(mail, id, to_change=True) | {"folder": folder}
    return f"Moved message {id} to {folder}"


def mail_delete(id: str) -> str:
    """Deletes a message that was received, for good.

    Args:
        id: The message's id.
    """
    mail = store("mail", Mail)
    with mail.lock:
        _message(mail, id, to_change=True)
        del mail.data[id]
    return f"Deleted message {id}"


TOOLS = (mail_list, mail_read, mail_send, mail_move, mail_delete)
