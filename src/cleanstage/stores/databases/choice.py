"""Which database a query reads: the world's server, or one that `db` names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from cleanstage.errors import InputError
from cleanstage.files.explain import suggest
from cleanstage.files.fields import Section
from cleanstage.stores.kind import Kind


@dataclass(frozen=True)
class Databases:
    has_server: bool
    names: list[str]

    @classmethod
    def of(cls, kinds: Sequence[Kind[Any]], world: Section) -> Self:
        names = [name for kind in kinds if kind.has_tables for name in kind.parts(world)]
        return cls(any(kind.is_server for kind in kinds), names)

    @property
    def default(self) -> str | None:
        """The name of the one that a query without `db` reads. None stands for the server."""
        if self.has_server or not self.names:
            return None
        return self.names[0]

    def check(self, db: str | None) -> None:
        """Raises unless a check with this `db` has exactly one database to read."""
        names = sorted(self.names)
        if db is None and not self.has_server and len(names) != 1:
            mend = "Add `postgres` or `sqlite` to `world`."
            if names:
                mend = f"Say which with `db`: {', '.join(names)}."
            raise InputError("this check reads a database, and the world has no PostgreSQL", mend=mend)
        if db is not None and db not in names:
            mend = "`db` names one of `world.sqlite`. For PostgreSQL, remove it."
            if names:
                mend = suggest(db, names)
            raise InputError(f"the world has no SQLite database `{db}`", mend=mend)
