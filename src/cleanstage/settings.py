"""Settings that come from the environment. They are read when asked for, never at import."""

import os
from pathlib import Path


def cache_dir(*parts: str) -> Path:
    """A folder of the cache, made if need be. Anything in it can be deleted."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cleanstage")
    folder = Path(os.environ.get("CLEANSTAGE_CACHE") or default, *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def skip_registry() -> bool:
    """Whether to make the base image from Debian's packages without asking a registry first."""
    return os.environ.get("CLEANSTAGE_NO_REGISTRY", "").lower() not in ("", "0", "false", "no")
