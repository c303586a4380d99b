"""Seeding the bucket, at the bake."""

from cleanstage.guest import wire
from cleanstage.guest.stores import store
from cleanstage.guest.stores.objects.store import Objects


def seed(channel: wire.Channel, key: str) -> None:
    """The object's bytes follow on the channel."""
    store("objects", Objects).write(key, iter(lambda: channel.read(wire.MAX_FRAME), b""))
