"""Seeding the stores that the guest holds, at the bake."""

from typing import Any

from cleanstage.guest import wire
from cleanstage.guest.stores import Mapping, store


def records(name: str, entries: list[tuple[str, Any]]) -> None:
    """Each entry is a record's path after the store's name, and the record."""
    store(name, Mapping).data.update(entries)


def mail(name: str, entries: list[dict[str, Any]]) -> None:
    """Each entry has a message's fields, or its bytes as Latin-1 under `raw`."""
    from cleanstage.guest.stores.mail.store import Mail, addresses, parse

    for entry in entries:
        if "raw" in entry:
            entry = parse(entry["raw"].encode("latin-1"))
        else:
            entry |= {field: addresses(entry[field]) for field in ("to", "cc", "bcc")}
            entry["from"] = next(iter(addresses([entry["from"]])), "")
        store(name, Mail).add(entry)


def an_object(channel: wire.Channel, key: str) -> None:
    """Its bytes follow on the channel."""
    from cleanstage.guest.stores.objects.store import Objects

    store("objects", Objects).write(key, iter(lambda: channel.read(wire.MAX_FRAME), b""))
