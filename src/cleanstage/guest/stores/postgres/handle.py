"""`stores.postgres` in a suite's own tools."""

from __future__ import annotations

import os

from cleanstage.guest.errors import ToolError
from cleanstage.guest.stores.postgres.client import Connection
from cleanstage.guest.tools.custom.api import Handle


class Transaction(Handle):
    """One connection, on which each tool call is a transaction."""

    _connection: Connection | None = None

    def open(self) -> Connection:
        if self._connection is None:
            if "PGPASSWORD" not in os.environ:
                raise ToolError("This world has no PostgreSQL database")
            self._connection = Connection(os.environ["PGUSER"], os.environ["PGPASSWORD"])
        if not self._connection.in_transaction:
            self._connection.execute("begin")
        return self._connection

    def end_call(self, *, commit: bool) -> None:
        if self._connection is None or not self._connection.in_transaction:
            return
        try:
            self._connection.execute("commit" if commit else "rollback")
        except OSError:
            self._connection = None
            if commit:
                raise


HANDLE = Transaction
