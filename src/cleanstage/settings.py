"""Settings that come from the environment. They are read when asked for, never at import."""

import os
from pathlib import Path

from cleanstage.errors import EnvironmentFailure

CACHE_MEND = "Name a folder that you can write to, with room, in CLEANSTAGE_CACHE."


def cache_dir(*parts: str) -> Path:
    """A folder of the cache, made if need be. Anything in it can be deleted."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cleanstage")
    folder = Path(os.environ.get("CLEANSTAGE_CACHE") or default, *parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EnvironmentFailure(
            f"cannot make the cache folder {folder}: {error.strerror}", mend=CACHE_MEND
        ) from None
    if not os.access(folder, os.W_OK):
        raise EnvironmentFailure(f"the cache folder {folder} is read-only", mend=CACHE_MEND)
    return folder


def skip_registry() -> bool:
    """Whether to make the base image from Debian's packages without asking a registry first."""
    return os.environ.get("CLEANSTAGE_NO_REGISTRY", "").lower() not in ("", "0", "false", "no")
