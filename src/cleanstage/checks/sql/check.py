"""The subject `sql`: the rows of a query that can only read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from cleanstage.checks.check import Mention, SubjectCheck, one_line
from cleanstage.checks.sql import queries
from cleanstage.checks.subjects import Rows

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class SqlCheck(SubjectCheck):
    kind = "sql"

    sql: str
    db: str | None = None

    @model_validator(mode="after")
    def _has_one_reading(self) -> Self:
        counts_rows = self.matchers.keys() == {"count"} and not self.extract
        if counts_rows and queries.always_gives_one_row(self.sql):
            raise ValueError(
                "`count` counts rows, and this query always gives one. For its value, use `equals`"
            )
        return self

    def describe(self) -> str:
        if self.db:
            return f"sql on {self.db}: {one_line(self.sql)}"
        return super().describe()

    def mentions(self) -> Iterator[Mention]:
        if self.db is None:
            yield Mention("database", "", ())
        else:
            yield Mention("database", self.db, ("db",))

    @property
    def code(self) -> str:
        return self.sql

    def subject(self, context: CheckContext) -> Rows:
        from cleanstage.checks.sql.rows import rows_of

        rows = rows_of(self.sql, self.db, context)
        if self.matchers.keys() == {"exists"} and len(rows) == 1 and len(rows[0]) == 1:
            rows.says_none = queries.says_none(self.sql, rows[0][0])
        return rows
