"""Checks that this machine can run trials, and says how to mend what can't."""

import os
import platform
import shutil
import sys
import uuid
from collections.abc import Iterator
from typing import Literal

from cleanstage import settings
from cleanstage.container import engine, images, leftovers
from cleanstage.container.container import Container
from cleanstage.container.janitor import janitor
from cleanstage.container.resources import Resources
from cleanstage.errors import EnvironmentFailure
from cleanstage.files.fields import Frozen
from cleanstage.image import guest_files
from cleanstage.image.base.base_image import base_tag
from cleanstage.version import __version__

Status = Literal["ok", "warning", "error"]

_GIB = 2**30


class Finding(Frozen):
    item: str
    status: Status
    detail: str
    mend: str | None = None


def examine() -> list[Finding]:
    """Builds nothing. An error means that no trial can run."""
    detail = f"{__version__} on Python {platform.python_version()}, {sys.platform}"
    findings = [Finding(item="cleanstage", status="ok", detail=detail), _cache()]
    try:
        findings += engine_findings(engine.describe())
        if findings[1].status != "error":
            with engine.docker_errors("answer"):
                findings += [*_base(), _leftovers()]
    except EnvironmentFailure as error:
        findings.append(Finding(item="Docker", status="error", detail=error.cause, mend=error.mend))
    keys = [name for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY") if os.environ.get(name, "").strip()]
    detail = f"set: {', '.join(keys)}" if keys else "none set; scripts and local models need none"
    return [*findings, Finding(item="Model keys", status="ok", detail=detail)]


def _judged(item: str, detail: str, fine: bool, mend: str, otherwise: Status = "warning") -> Finding:
    return Finding(item=item, status="ok" if fine else otherwise, detail=detail, mend=None if fine else mend)


def _cache() -> Finding:
    mend = settings.CACHE_MEND
    try:
        folder = settings.cache_dir()
    except EnvironmentFailure as error:
        return _judged("Cache", error.cause, False, mend, "error")
    free = shutil.disk_usage(folder).free
    return _judged("Cache", f"{folder}, {free / _GIB:.0f} GiB free", free > _GIB, mend)


def engine_findings(found: engine.Engine) -> Iterator[Finding]:
    yield Finding(item="Docker", status="ok", detail=f"{found.name} {found.version} on {found.architecture}")
    mend = "vfs copies the whole image for every trial. Set the engine's storage driver to overlay2."
    yield _judged("Storage", found.storage_driver, found.storage_driver != "vfs", mend)
    detail = f"{found.cores} CPUs, {found.memory / _GIB:.1f} GiB of memory"
    yield _judged("Room", detail, found.memory >= 1.8 * _GIB, f"Give {found.name} 2 GiB of memory or more.")
    detail = "memory, CPU and processes are enforced"
    if found.limits_not_enforced:
        detail = f"not enforced: {', '.join(found.limits_not_enforced)}"
    mend = "One trial can harm the others. With a rootless engine, delegate the cgroup v2 controllers."
    yield _judged("Limits", detail, not found.limits_not_enforced, mend)


def _base() -> Iterator[Finding]:
    if images.find(base_tag()) is None:
        possible = not settings.skip_registry() or bool(shutil.which("apt-get"))
        mend = "Unset CLEANSTAGE_NO_REGISTRY: without a registry, the host needs apt-get."
        yield _judged("Base image", "not made yet; the first run makes it", possible, mend)
        return
    yield Finding(item="Base image", status="ok", detail=base_tag())
    yield _trial_container()


def _trial_container() -> Finding:
    """Starts the guest with a trial's own options, since an engine may refuse any one of them."""
    owner = f"doctor-{uuid.uuid4().hex[:12]}"
    container = Container(
        base_tag(),
        owner,
        resources=Resources(),
        entrypoint=guest_files.ENTRYPOINT,
        files=guest_files.as_tar(),
    )
    try:
        with janitor(owner), container:
            done = container.guest.files.run(["stat", "-f", "-c", "%a %S", "/"], cwd="/")
    except EnvironmentFailure as error:
        mend = "If `docker run` works for other images, make ours again: `cleanstage clean --all`."
        return Finding(item="Container", status="error", detail=error.cause, mend=mend)
    blocks, block_size = map(int, done.output.split())
    free = blocks * block_size
    detail = f"one started with a trial's options, and sees {free / _GIB:.0f} GiB of free disk"
    return _judged("Container", detail, free > 2 * _GIB, "Free some, as with `cleanstage clean --images`.")


def _leftovers() -> Finding:
    dead = sum(map(leftovers.is_abandoned, leftovers.containers()))
    detail = f"{dead} containers of dead runs; {len(leftovers.our_images())} images kept for reuse"
    return _judged("Leftovers", detail, not dead, "Run `cleanstage clean`.")
