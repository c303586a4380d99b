"""What the host asks of the guest's mailbox."""

from collections.abc import Iterable

from cleanstage.container.guest.client import Guest
from cleanstage.container.guest.store import StoreOperation
from cleanstage.stores.seeder import batches

_SEED = StoreOperation("mail", "seed", type(None))


def add_messages(guest: Guest, messages: Iterable[object]) -> None:
    for batch in batches(messages):
        _SEED.call(guest, name="mail", entries=batch)
