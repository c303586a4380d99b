"""The sessions of the agent and the services that are in the middle of something."""

from __future__ import annotations

import os
import time

from cleanstage.guest.system import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cleanstage.guest.stores.postgres.server import Server

_BUSY = (
    "select pid, state = 'active', left(query, 200) from pg_stat_get_activity(null)"
    " where backend_type = 'client backend' and state <> 'idle' and pid <> pg_backend_pid()"
    " and usesysid <> 'scorer'::regrole"
)
_GRACE_SECONDS = 5


def any_active(server: Server) -> bool:
    """An open transaction in which no query runs does not count, as waiting would not end it."""
    return any(is_active for _, is_active, _ in server.query("postgres", _BUSY))


def end_busy(server: Server) -> list[str]:
    """Ends each running query and open transaction, and describes it."""
    busy = server.query("postgres", _BUSY)
    for pid, _, _ in busy:
        processes.send_signal(pid, processes.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    for pid, _, _ in busy:
        while os.path.exists(f"/proc/{pid}"):
            if time.monotonic() > deadline:
                processes.send_signal(pid, processes.SIGKILL)
            time.sleep(0.005)
    return [f"{'query' if is_active else 'open transaction'}: {text}" for _, is_active, text in busy]
