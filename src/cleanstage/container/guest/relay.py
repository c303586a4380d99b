"""Ports on the container's loopback that lead to the host."""

import contextlib
import threading
from collections.abc import Callable

from cleanstage.container.guest.calls import Opener, Operations
from cleanstage.guest import wire

Handler = Callable[[wire.Channel], object]


class Relay(Operations):
    def __init__(self, open_channel: Opener) -> None:
        super().__init__(open_channel)
        self._handlers: dict[str, Handler] = {}

    def listen(
        self,
        name: str,
        handler: Handler,
        *,
        port: int = 0,
        address: str = "127.0.0.1",
        hostname: str | None = None,
    ) -> int:
        """Opens a port, and returns it. `handler` gets each connection as a channel, on a thread of its own.

        `hostname` becomes a name for `address` in the container.
        """
        self._handlers[name] = handler
        return self._call("relay.listen", int, name=name, port=port, address=address, hostname=hostname)

    def accept(self, channel: wire.Channel) -> None:
        """Takes each channel that the guest opens. One that nobody listens for is closed."""
        threading.Thread(target=self._serve, args=(channel,), daemon=True).start()

    def _serve(self, channel: wire.Channel) -> None:
        with channel, contextlib.suppress(OSError):
            if channel.name in self._handlers:
                self._handlers[channel.name](channel)
