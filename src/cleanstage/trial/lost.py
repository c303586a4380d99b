"""Who ended a container that was lost in the middle of a trial."""

import time
from datetime import datetime

from cleanstage.container.engine import client
from cleanstage.errors import EnvironmentFailure

_EXIT_SECONDS = 30


def ended_from_outside(container_id: str, *, root: bool) -> bool:
    """Unless it is root, an agent can only hang its container, or run it out of memory."""
    try:
        docker = client()
        if not _has_stopped(container_id):
            return False
        own = {"container": container_id, "event": ["oom", "kill"]}
        # By Docker's own clock: it would wait for a moment that is still to come there.
        now = datetime.fromisoformat(docker.info()["SystemTime"]).timestamp()
        events = docker.events(since=1, until=int(now) + 1, filters=own, decode=True)
        actions = {event.get("Action") for event in events}
    except (OSError, EnvironmentFailure):
        return True  # Docker itself is down
    if "oom" in actions:
        return False
    return "kill" in actions or not root


def _has_stopped(container_id: str) -> bool:
    """Docker notes a container's end a moment after its stream closes."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while client().api.containers(filters={"id": container_id, "status": "running"}, quiet=True):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
