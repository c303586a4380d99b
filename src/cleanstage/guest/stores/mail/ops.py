"""Seeding the mailbox, at the bake."""

from typing import Any

from cleanstage.guest.stores import store
from cleanstage.guest.stores.mail.store import Mail, addresses, parse


def seed(name: str, entries: list[dict[str, Any]]) -> None:
    """Each entry has a message's fields, or its bytes as Latin-1 under `raw`."""
    for entry in entries:
        if "raw" in entry:
            entry = parse(entry["raw"].encode("latin-1"))
        else:
            entry |= {field: addresses(entry[field]) for field in ("to", "cc", "bcc")}
            entry["from"] = next(iter(addresses([entry["from"]])), "")
        store(name, Mail).add(entry)
