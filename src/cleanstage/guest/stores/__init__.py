"""The guest's side of each store. The file `NAME.py` here names its class `STORE`.

A file is imported only in a world that has its store.
"""

from __future__ import annotations

import json

from cleanstage.guest import records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from cleanstage.guest.records import Difference, Entry


class Store:
    """A set of records with paths."""

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self.name = name
        self.settings = settings
        """From the host. What the bake adds to them is there in every trial."""

    def create(self) -> None:
        """At the bake, before the seeds are loaded."""

    def seal(self) -> Iterator[Entry]:
        """At the bake, after the seeds: yields every record, and notes how to tell later what moved."""
        return self.records()

    def start(self) -> None:
        """When a trial's container starts. Every trial waits for this."""

    def records(self) -> Iterator[Entry]:
        raise NotImplementedError

    def changes(self) -> Iterator[Difference]:
        """How the store differs from the seed."""
        return records.against_seed(f"{self.name}/", self.records())


class Mapping(Store):
    """A store in the guest's memory, where only tools and test services can reach it.

    `data` maps the path after `NAME/` to the record. It costs a trial nothing until it is used.
    """

    _data: dict[str, Any] | None = None

    def create(self) -> None:
        self._data = {}

    @property
    def data(self) -> dict[str, Any]:
        if self._data is None:
            seed = records.seed_records(f"{self.name}/")
            self._data = {path.partition("/")[2]: json.loads(text) for path, text in seed}
        return self._data

    def records(self) -> Iterator[Entry]:
        return ((f"{self.name}/{key}", records.as_text(record)) for key, record in list(self.data.items()))

    def changes(self) -> Iterator[Difference]:
        return iter(()) if self._data is None else super().changes()
