"""Who ended a container that was lost in the middle of a trial."""

from cleanstage.container.container import Container
from cleanstage.errors import EnvironmentFailure


def ended_from_outside(container: Container, *, root: bool) -> bool:
    """Unless it is root, an agent can only hang its container, or run it out of memory."""
    try:
        ending = container.ending()
    except EnvironmentFailure:
        return True  # the engine itself is down
    if ending == "exited":
        return not root
    return ending == "killed"
