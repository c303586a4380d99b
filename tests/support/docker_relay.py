"""A TCP port on loopback that leads to the running Docker daemon, as a remote daemon's would."""

import os
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from cleanstage.container.engine import client


def _pump(source, target, seen):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            seen(data)
            target.sendall(data)
    # Docker reads a half-closed connection as the end of a container's stdin.
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


@contextmanager
def docker_relay():
    """Gives the relay, with its `url` and the number of `containers` that were created through it."""
    path = client().api._custom_adapter.socket_path
    assert os.path.exists(path)

    def count(data):
        relay.containers += data.count(b"/containers/create")

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with socket.socket(socket.AF_UNIX) as daemon:
                daemon.connect(path)
                back = threading.Thread(target=_pump, args=(daemon, self.request, len), daemon=True)
                back.start()
                _pump(self.request, daemon, count)
                back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as relay:
        relay.daemon_threads, relay.containers = True, 0
        relay.url = f"tcp://127.0.0.1:{relay.server_address[1]}"
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
