"""A port on loopback, with a thread for each connection."""

from __future__ import annotations

import socket
import threading
import time

from cleanstage.guest.state import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cleanstage.guest.servers.web import Request, Response

# The guest shares the trial's limit on processes, and must not be starved by its own servers.
_AT_ONCE = 64
_IDLE_SECONDS = 600


def listen(port: int, talk: Callable[[socket.socket], None]) -> None:
    """The port is open when this returns."""
    server = socket.create_server(("127.0.0.1", port), backlog=128)
    free = threading.Semaphore(_AT_ONCE)

    def serve(connection: socket.socket) -> None:
        try:
            with connection:
                connection.settimeout(_IDLE_SECONDS)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                talk(connection)
        except OSError:
            pass  # The client left.
        finally:
            free.release()

    def accept() -> None:
        while free.acquire():
            connection, _ = server.accept()
            try:
                threading.Thread(target=serve, args=(connection,), daemon=True).start()
            except RuntimeError:
                # The agent has used up the trial's processes.
                connection.close()
                free.release()
                time.sleep(0.05)

    threading.Thread(target=accept, daemon=True).start()


def listen_http(port: int, respond: Callable[[Request], Response]) -> None:
    def when_running(request: Request) -> Response:
        wait_for_resume()
        return respond(request)

    def talk(connection: socket.socket) -> None:
        # Importing an HTTP server costs more than the rest of the guest's start.
        from cleanstage.guest.servers import web

        web.talk(connection, when_running)

    listen(port, talk)


def wait_for_resume() -> None:
    """What a paused process had already sent must not land while the stores are scored."""
    while state.paused:
        time.sleep(0.02)
