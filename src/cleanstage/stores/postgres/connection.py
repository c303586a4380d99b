"""psycopg, tunnelled through the stream to a container's own PostgreSQL server."""

import contextlib
import socket
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

import psycopg

from cleanstage.container.container import GRACE_SECONDS, Container, result_of
from cleanstage.errors import EnvironmentFailure
from cleanstage.guest import layout, wire


class Tunnelled(psycopg.Connection[Any]):
    def cancel_safe(self, *, timeout: float = 30.0) -> None:
        """A cancel needs a second connection, and the tunnel carries one. The query is left to end."""


@contextlib.contextmanager
def connect(container: Container, role: str, **options: Any) -> Iterator[psycopg.Connection[Any]]:
    """A connection in autocommit. `options` go to `psycopg.connect`."""
    with container.open("inspect.postgres", role=role) as channel:
        greeting = channel.receive()
        password = greeting["password"] if "password" in greeting else result_of(greeting)
        # libpq must have an address. This one is private, and is gone once it has served. It is under
        # /tmp because a socket's path is limited to about 100 bytes.
        with (
            tempfile.TemporaryDirectory(prefix="cleanstage-", dir="/tmp") as folder,
            socket.socket(socket.AF_UNIX) as door,
        ):
            door.bind(f"{folder}/.s.PGSQL.{layout.PGPORT}")
            door.listen()
            door.settimeout(GRACE_SECONDS)
            threading.Thread(target=_serve, args=(door, channel), daemon=True).start()
            # Each is given, so that no PG* variable of the user's leads anywhere else.
            settings: dict[str, Any] = {
                "host": folder,
                "hostaddr": "",
                "port": layout.PGPORT,
                "dbname": layout.DATABASE,
                "user": role,
                "password": password,
                "options": "",
                "client_encoding": "UTF8",
                "sslmode": "disable",
                "gssencmode": "disable",
                "channel_binding": "disable",
                "target_session_attrs": "any",
                "connect_timeout": int(GRACE_SECONDS),
            }
            try:
                connection = Tunnelled.connect(autocommit=True, **settings | options)
            except psycopg.OperationalError as error:
                raise EnvironmentFailure(f"cannot reach the container's PostgreSQL: {error}") from None
        with contextlib.closing(connection):
            yield connection


def _serve(door: socket.socket, channel: wire.Channel) -> None:
    with contextlib.suppress(OSError):
        wire.splice(channel, door.accept()[0])
