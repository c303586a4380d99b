"""Linux's no-new-privileges flag, under which a setuid program runs with its caller's rights alone.

The guest sets it, and not the engine, as Docker from Ubuntu's snap refuses to start a container with it.
"""

# The `ctypes` package takes three times as long to import as its C half.
import _ctypes

_PR_SET_NO_NEW_PRIVS = 38


def forbid_new() -> None:
    """Call before any thread or process starts. The flag is set on one thread, whose offspring inherit it."""
    prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[attr-defined]
    if _ctypes.call_function(prctl, (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) != 0:
        raise OSError("the kernel refused to set no-new-privileges, so no agent is run in this container")
