"""A stand-in server for pg_dump, which runs all that it asks in one transaction of our connection.

pg_dump changes its session's settings before it begins a transaction: it empties `search_path`, for one.
A pooler in transaction mode hands that session to the next client, which is the live application. Inside one
transaction that is never committed, no other client can meet those settings.

pg_dump thus needs no password and no TLS option, which its libpq might be too old to know.
"""

import contextlib
import io
import socket
import struct
from typing import Any

import psycopg
from psycopg import pq, sql

# What pg_dump and its libpq read of the server's settings.
_REPORTED = ("server_version", "server_encoding", "client_encoding", "standard_conforming_strings")
_BEGIN = "begin isolation level repeatable read, read only; set local bytea_output = hex"


class Bridge:
    """Speaks the part of PostgreSQL's protocol that pg_dump uses: simple queries, COPY and function calls."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._functions: dict[int, str] = {}
        self.error: psycopg.Error | None = None
        """What the server refused, if anything."""

    def serve(self, client: socket.socket) -> None:
        """Returns when pg_dump has left. The transaction stays open, so that its snapshot can be read."""
        # pg_dump itself tells why it hung up.
        with (
            contextlib.suppress(ConnectionError, struct.error),
            client,
            client.makefile("rwb") as self._stream,
        ):
            self._body()
            self._send(b"R", struct.pack("!i", 0))
            self._ready()
            while (kind := self._stream.read(1)) in (b"Q", b"F"):
                self._answer(kind, self._body())
                self._ready()

    def _answer(self, kind: bytes, body: bytes) -> None:
        try:
            if self._connection.info.transaction_status == pq.TransactionStatus.IDLE:
                self._connection.execute(_BEGIN)
            if kind == b"F":
                self._call(body)
            elif body.startswith(b"COPY "):
                self._copy(body.rstrip(b"\0"))
            else:
                self._query(body.rstrip(b"\0"))
        except psycopg.Error as error:
            self.error = error
            self._send(b"E", f"SERROR\0C{error.sqlstate or 'XX000'}\0M{error}\0\0".encode())

    def _query(self, query: bytes) -> None:
        cursor = self._connection.execute(query)
        # Of several statements, pg_dump reads only the last one's result.
        while cursor.nextset():
            pass
        result = cursor.pgresult
        if result is not None and result.status == pq.ExecStatus.TUPLES_OK:
            columns = range(result.nfields)
            count = struct.pack("!h", result.nfields)
            self._send(b"T", count + b"".join(_description(result, column) for column in columns))
            for row in range(result.ntuples):
                self._send(
                    b"D", count + b"".join(_sized(result.get_value(row, column)) for column in columns)
                )
        self._send(b"C", f"{cursor.statusmessage}\0".encode())

    def _copy(self, query: bytes) -> None:
        with self._connection.cursor().copy(query) as rows:
            self._send(b"H", struct.pack("!bh", 0, 0))
            for row in rows:
                self._send(b"d", bytes(row))
        self._send(b"c", b"")
        self._send(b"C", b"COPY\0")

    def _call(self, body: bytes) -> None:
        """libpq reads large objects by calling functions, with binary arguments and results."""
        fields = io.BytesIO(body)
        function, formats = struct.unpack("!Ih", fields.read(6))
        fields.read(2 * formats)
        (count,) = struct.unpack("!h", fields.read(2))
        arguments = [fields.read(int.from_bytes(fields.read(4))) for _ in range(count)]
        if function not in self._functions:
            [(name,)] = self._connection.execute("select %s::oid::regproc::text", [function])
            self._functions[function] = name
        places = ", ".join(f"${number + 1}" for number in range(count))
        query = f"select {self._functions[function]}({places})".encode()
        binary = pq.Format.BINARY
        result = self._connection.pgconn.exec_params(query, arguments, None, [binary] * count, binary)
        if result.status != pq.ExecStatus.TUPLES_OK:
            raise psycopg.errors.error_from_result(result)
        self._send(b"V", _sized(result.get_value(0, 0)))

    def _body(self) -> bytes:
        (size,) = struct.unpack("!i", self._stream.read(4))
        return self._stream.read(size - 4)

    def _send(self, kind: bytes, body: bytes) -> None:
        self._stream.write(kind + struct.pack("!i", len(body) + 4) + body)

    def _ready(self) -> None:
        if not self._connection.closed:
            for name in _REPORTED:
                self._send(b"S", f"{name}\0{self._connection.info.parameter_status(name)}\0".encode())
        self._send(b"Z", b"T")
        self._stream.flush()


def leave(connection: psycopg.Connection[Any]) -> None:
    """Hangs up in mid-transaction, so a pooler discards the session or rolls its settings back."""
    # Prepared statements outlive a rollback. Older ones than this transaction are another client's.
    ours = "select name from pg_prepared_statements where from_sql and prepare_time >= now()"
    with contextlib.closing(connection), contextlib.suppress(psycopg.Error):
        if connection.info.transaction_status == pq.TransactionStatus.INTRANS:
            for (name,) in connection.execute(ours).fetchall():
                connection.execute(sql.SQL("deallocate {}").format(sql.Identifier(name)))


def _description(result: pq.abc.PGresult, column: int) -> bytes:
    facts = struct.pack("!IhIhih", 0, 0, result.ftype(column), result.fsize(column), result.fmod(column), 0)
    return (result.fname(column) or b"") + b"\0" + facts


def _sized(value: bytes | None) -> bytes:
    if value is None:
        return struct.pack("!i", -1)
    return struct.pack("!i", len(value)) + value
