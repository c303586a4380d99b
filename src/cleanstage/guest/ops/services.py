"""Starting the user's own services, and seeing that they lasted."""

from __future__ import annotations

from cleanstage.guest.services import Service
from cleanstage.guest.state import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_running: dict[str, Service] = {}


def start(settings: dict[str, Any]) -> bool:
    """Returns when it is ready, and tells whether it was taken for a worker.

    Where trials share a container, it replaces that of the trial before.
    """
    if earlier := _running.get(settings["name"]):
        earlier.stop()
    service = _running[settings["name"]] = Service(settings)
    service.await_ready()
    state.service_sessions |= service.sessions
    return service.is_portless


def check(names: list[str]) -> None:
    for name in names:
        _running[name].check("during the trial")
        _running[name].check_awaited()
