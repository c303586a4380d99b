"""Finds and removes what cleanstage left on this machine. A live run's containers are never touched."""

import shutil
import time
from dataclasses import dataclass, field
from typing import Any

import docker.errors

from cleanstage import settings
from cleanstage.container import images
from cleanstage.container.engine import RUN_LABEL, client, docker_errors
from cleanstage.container.janitor import claims, live_claims, remove

# Without a claim, a container is another machine's or user's. None in use stands still so long.
_STALE_SECONDS = 3600
_SLOW_TO_MAKE = ("base", "debian")
_CACHES = ("packages", "runtime", "probes", "tools", "mcp")


@dataclass
class Cleaned:
    containers: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """What was left alone, and why."""


@dataclass(frozen=True)
class OurImage:
    tags: list[str]
    kind: str


def is_abandoned(container: dict[str, Any]) -> bool:
    if found := claims(container["Labels"][RUN_LABEL]):
        return not any(found.values())
    stale = time.time() - container["Created"] > _STALE_SECONDS
    return bool(stale and container["State"] in ("created", "exited", "dead"))


def containers(run: str | None = None) -> list[dict[str, Any]]:
    found = client().api.containers(all=True, filters={"label": f"{RUN_LABEL}={run}" if run else RUN_LABEL})
    # One that a user started from a baked image has the label too, but empty.
    return [container for container in found if container["Labels"][RUN_LABEL]]


def our_images() -> list[OurImage]:
    """Newest first. A user's image that is built on ours has the label, but not the name."""
    with docker_errors("list the images"):
        labelled = client().api.images(filters={"label": images.LABEL})
    ours = []
    for image in sorted(labelled, key=lambda image: -image["Created"]):
        names = map(images.short_name, image["RepoTags"] or [])
        tags = [name for name in names if name.startswith("cleanstage-")]
        if tags:
            ours.append(OurImage(tags, image["Labels"][images.LABEL]))
    return ours


def clean(
    *, run: str | None = None, baked: bool = False, everything: bool = False, dry_run: bool = False
) -> Cleaned:
    """Removes dead runs' containers; with `baked` also worlds and packages; with `everything` the base."""
    done = Cleaned()
    with docker_errors("clean up"):
        for container in containers(run):
            name = f"{container['Id'][:12]} of run {container['Labels'][RUN_LABEL]}"
            if not is_abandoned(container):
                done.kept.append(f"container {name}: the run may be under way")
                continue
            if not dry_run:
                remove(container["Id"])
            done.containers.append(name)
        if (baked or everything) and live_claims():
            # Between two of its trials nothing but the run's own memory holds an image.
            done.kept.append("all images: a run or a bake is under way on this machine")
        elif baked or everything:
            _remove_images(done, everything, dry_run)
            for folder in (settings.cache_dir(name) for name in _CACHES):
                if any(folder.iterdir()):
                    done.folders.append(str(folder))
                    if not dry_run:
                        shutil.rmtree(folder)
    return done


def _remove_images(done: Cleaned, everything: bool, dry_run: bool) -> None:
    for image in our_images():
        if everything or image.kind not in _SLOW_TO_MAKE:
            for tag in image.tags:
                try:
                    if not dry_run:
                        client().api.remove_image(tag)
                    done.images.append(tag)
                except docker.errors.APIError as error:
                    done.kept.append(f"image {tag}: {error.explanation}")
