"""What the host asks of the guest's SQLite databases."""

from typing import Any, Self

from pydantic import Field, model_validator

from cleanstage.container.guest.calls import Answer
from cleanstage.container.guest.client import Guest
from cleanstage.container.guest.store import StoreOperation


class QueryResult(Answer):
    rows: list[list[Any]] = Field(default_factory=list)
    error: str | None = None
    """SQLite's own words, if the query failed."""

    @model_validator(mode="after")
    def _has_an_answer(self) -> Self:
        # An answer with neither must not read as "no rows", on which a check could pass.
        if "rows" not in self.model_fields_set and self.error is None:
            raise ValueError("it has neither `rows` nor `error`")
        return self


_QUERY = StoreOperation("sqlite", "query", QueryResult)


def query(guest: Guest, name: str, sql: str, *, seconds: float, max_rows: int) -> QueryResult:
    """Runs a query that can only read. One row more than `max_rows` shows that there are too many."""
    return _QUERY.call(guest, seconds, name=name, query=sql, seconds=seconds, max_rows=max_rows)
