"""Checks that this machine can run trials, and says how to mend what can't."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from typing import Any, Literal

from cleanstage import settings
from cleanstage.container import images, leftovers
from cleanstage.container.build_container import build_container
from cleanstage.container.engine import client, docker_errors
from cleanstage.errors import EnvironmentFailure
from cleanstage.files.fields import Frozen
from cleanstage.image.base.base_image import base_tag
from cleanstage.version import __version__

_OLDEST_API = (1, 41)
_LIMITS = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU", "PidsLimit": "processes"}
_GIB = 2**30


class Finding(Frozen):
    item: str
    status: Literal["ok", "warning", "error"]
    detail: str
    mend: str | None = None


def examine() -> list[Finding]:
    """Builds nothing. An error means that no trial can run."""
    detail = f"{__version__} on Python {platform.python_version()}, {sys.platform}"
    findings = [Finding(item="cleanstage", status="ok", detail=detail), _cache()]
    try:
        with docker_errors("answer"):
            findings += daemon_findings(client().version(), client().info())
            if findings[1].status != "error":
                findings += [*_base(), _leftovers()]
    except EnvironmentFailure as error:
        findings.append(Finding(item="Docker", status="error", detail=error.cause, mend=error.mend))
    keys = [name for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY") if os.environ.get(name, "").strip()]
    detail = f"set: {', '.join(keys)}" if keys else "none set; scripts and local models need none"
    return [*findings, Finding(item="Model keys", status="ok", detail=detail)]


def _judged(item: str, detail: str, fine: bool, mend: str, otherwise: Any = "warning") -> Finding:
    return Finding(item=item, status="ok" if fine else otherwise, detail=detail, mend=None if fine else mend)


def _cache() -> Finding:
    mend = settings.CACHE_MEND
    try:
        folder = settings.cache_dir()
    except EnvironmentFailure as error:
        return _judged("Cache", error.cause, False, mend, "error")
    free = shutil.disk_usage(folder).free
    return _judged("Cache", f"{folder}, {free / _GIB:.0f} GiB free", free > _GIB, mend)


def daemon_findings(version: dict[str, Any], info: dict[str, Any]) -> Iterator[Finding]:
    recent = tuple(map(int, version["ApiVersion"].split("."))) >= _OLDEST_API
    detail = f"{version['Version']}, {version['Os']}/{version['Arch']}"
    mend = "Use Docker 20.10 or later, with Linux containers."
    yield _judged("Docker", detail, recent and version["Os"] == "linux", mend, "error")
    mend = "vfs copies the whole image for every trial. Set the daemon's storage driver to overlay2."
    yield _judged("Storage", info["Driver"], info["Driver"] != "vfs", mend)
    detail = f"{info['NCPU']} CPUs, {info['MemTotal'] / _GIB:.1f} GiB of memory"
    yield _judged("Room", detail, info["MemTotal"] >= 1.8 * _GIB, "Give Docker 2 GiB of memory or more.")
    missing = [name for key, name in _LIMITS.items() if not info.get(key)]
    detail = f"not enforced: {', '.join(missing)}" if missing else "memory, CPU and processes are enforced"
    mend = "One trial can harm the others. With rootless Docker, delegate the cgroup v2 controllers."
    yield _judged("Limits", detail, not missing, mend)


def _base() -> Iterator[Finding]:
    if images.inspect(base_tag()) is None:
        possible = not settings.skip_registry() or bool(shutil.which("apt-get"))
        mend = "Unset CLEANSTAGE_NO_REGISTRY: without a registry, the host needs apt-get."
        yield _judged("Base image", "not made yet; the first run makes it", possible, mend)
        return
    yield Finding(item="Base image", status="ok", detail=base_tag())
    with build_container(
        base_tag(), ["python3", "-c", "import shutil; print(shutil.disk_usage('/').free)"]
    ) as shop:
        try:
            free = int(shop.run().splitlines()[-1])
        except images.BuildFailure as failure:
            mend = "If `docker run` works for other images, make ours again: `cleanstage clean --all`."
            yield _judged("Container", failure.log, False, mend, "error")
            return
    detail = f"one started, and sees {free / _GIB:.0f} GiB of free disk"
    yield _judged("Container", detail, free > 2 * _GIB, "Free some, as with `cleanstage clean --images`.")


def _leftovers() -> Finding:
    dead = sum(map(leftovers.is_abandoned, leftovers.containers()))
    detail = f"{dead} containers of dead runs; {len(leftovers.our_images())} images kept for reuse"
    return _judged("Leftovers", detail, not dead, "Run `cleanstage clean`.")
