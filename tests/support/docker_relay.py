"""A TCP port on loopback that leads to the running Docker daemon, as a remote daemon's would."""

import asyncio
import ssl
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import trustme

from cleanstage.container.engine import client


def demand_certificates(folder):
    """Writes a client's files as DOCKER_CERT_PATH holds them, and returns the server's side."""
    authority = trustme.CA()
    own = authority.issue_cert("client")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    own.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    own.private_key_pem.write_to_path(folder / "key.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    return context


async def _pump(source, target, seen):
    with suppress(OSError):
        while data := await source.read(1 << 16):
            seen(data)
            target.write(data)
            await target.drain()
    # Docker reads a half-closed connection as the end of a container's stdin.
    with suppress(OSError, RuntimeError):
        if target.can_write_eof():
            target.write_eof()
        else:
            target.close()


@contextmanager
def docker_relay(tls=None):
    """Gives the relay, with its `url` and the number of `containers` that were created through it."""
    path = client().api._custom_adapter.socket_path
    relay = SimpleNamespace(containers=0, url=None)
    listening = threading.Event()
    # asyncio holds a task only weakly, and a collected one would cut its connection.
    connections = []

    def count(data):
        relay.containers += data.count(b"/containers/create")

    async def handle(reader, writer):
        connections.append(asyncio.current_task())
        from_daemon, to_daemon = await asyncio.open_unix_connection(path)
        try:
            with suppress(asyncio.CancelledError):
                await asyncio.gather(_pump(reader, to_daemon, count), _pump(from_daemon, writer, len))
        finally:
            to_daemon.close()
            writer.close()

    async def serve():
        server = await asyncio.start_server(handle, "127.0.0.1", 0, ssl=tls)
        done, loop = asyncio.Event(), asyncio.get_running_loop()
        relay.url = f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        relay.stop = lambda: loop.call_soon_threadsafe(done.set)
        listening.set()
        await done.wait()
        server.close()

    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    listening.wait()
    try:
        yield relay
    finally:
        relay.stop()
