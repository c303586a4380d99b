"""Vendors' APIs, stood in for by canned routes. Each request is a record, whether a route knew it or not."""

from __future__ import annotations

from cleanstage.guest.servers.listen import listen_http
from cleanstage.guest.state import state
from cleanstage.guest.stores import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cleanstage.guest.servers.web import Request, Response


class Http(Mapping):
    """`settings["vendors"]` has each vendor's `port`, `variable` and `routes`."""

    def create(self) -> None:
        super().create()
        for vendor in self.settings["vendors"].values():
            state.world["environment"][vendor["variable"]] = f"http://127.0.0.1:{vendor['port']}"

    def start(self) -> None:
        for name in self.settings["vendors"]:
            self._serve(name)

    def _serve(self, name: str) -> None:
        def respond(request: Request) -> Response:
            from cleanstage.guest.stores.http import vendor

            return vendor.respond(self, name, request)

        listen_http(self.settings["vendors"][name]["port"], respond)


STORE = Http
