"""What a world is baked on: its image, made fit for the guest, with its Debian packages."""

import importlib.resources
import json
from dataclasses import dataclass
from pathlib import Path

from cleanstage.container import images
from cleanstage.container.build_container import build_container
from cleanstage.container.engine import client, docker_errors
from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.files.digests import digest_data
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.base import runtime
from cleanstage.image.base.base_image import base_tag
from cleanstage.image.blame import blamed
from cleanstage.image.custom import resolve
from cleanstage.image.packages.install import with_apt
from cleanstage.suite.world import World
from cleanstage.watcher import Watcher

_SURVEY_LABEL = "cleanstage.survey"


@dataclass(frozen=True)
class Foundation:
    image: str
    python: str
    """The program that runs the guest."""
    faketime: str | None
    """The path of libfaketime, if it works in this image."""


def foundation(world: World, *, postgres: bool, private_paths: PrivatePaths, watcher: Watcher) -> Foundation:
    with docker_errors("prepare the world's image"):
        with blamed(private_paths, "image"):
            image = resolve.resolve(world.image, private_paths, watcher)
        is_base = image == base_tag()
        if not is_base:
            image = _without_volumes(image, watcher)
        with blamed(private_paths, "apt"):
            image = with_apt(image, world.apt, watcher)
        if is_base:
            machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(images.architecture(), "$PLATFORM")
            python, clock = "/usr/bin/python3", f"/usr/lib/{machine}-linux-gnu/faketime/libfaketimeMT.so.1"
        else:
            parts: list[runtime.Part] = ["python", "clock"]
            if postgres:
                parts.append("postgres")
            with blamed(private_paths, "image"):
                fitted = _fitted(image, parts, watcher)
                found = json.loads(images.details(fitted)["Config"]["Labels"][_SURVEY_LABEL])
                if world.now and not found["clock"]:
                    raise InputError(
                        f"`now` can't move the clock in {image}: libfaketime does not work with its programs",
                        mend="Use an image with glibc 2.38 or later, such as `base` or Debian 13, or install "
                        "a working libfaketime in it.",
                    )
            image, python, clock = fitted, found["python"], found["clock"]
    return Foundation(image, python, clock)


def _without_volumes(image: str, watcher: Watcher) -> str:
    """Docker would make a volume for each VOLUME in every trial, and leave its content out of the bake."""
    facts = images.details(image)
    config = facts.get("Config") or {}
    if not config.get("Volumes"):
        return image
    tag = f"cleanstage-flat:{digest_data(facts['Id'])[:24]}"

    def flatten() -> None:
        watcher.doing(f"Copying {image} without its volumes")
        changes = [f"ENV {key}={_quoted(value)}" for key, value in images.variables(image).items()]
        repository, name = tag.split(":")
        with build_container(image, ["unused"]) as shop:
            client().api.import_image_from_data(
                client().api.export(shop.id),
                repository,
                name,
                changes=[*changes, f"LABEL {images.LABEL}=flat"],
            )

    return images.ensure(tag, flatten, watcher)


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("$", "\\$") + '"'


def _fitted(image: str, parts: list[runtime.Part], watcher: Watcher) -> str:
    facts = images.details(image)
    survey = importlib.resources.files("cleanstage.guest").joinpath("survey.py").read_text()
    tag = f"cleanstage-fitted:{digest_data([facts['Id'], parts, runtime.version(), survey])[:24]}"

    def fit() -> None:
        watcher.doing(f"Fitting {image} for the guest")
        tars = [runtime.part_tar(part, watcher) for part in parts]
        with build_container(image, [runtime.PYTHON, "-I", "-B", "-c", survey, runtime.ROOT]) as shop:
            for tar in tars:
                with tar.open("rb") as file:
                    shop.put(file)
            try:
                found = json.loads(shop.run().splitlines()[-1])
            except images.BuildFailure as failure:
                raise EnvironmentFailure(
                    f"the guest's Python does not run in {image}:\n{failure.log}",
                    mend="Use a Linux image for the daemon's architecture.",
                ) from None
            if not found["shell"]:
                raise InputError(f"{image} has no /bin/sh", mend="Add a shell to it. BusyBox's will do.")
            # Last, so that the image's own programs come first.
            path = f"{images.variables(image)['PATH']}:{Path(runtime.PYTHON).parent}:{runtime.POSTGRES}"
            shop.commit(tag, "fitted", {_SURVEY_LABEL: json.dumps(found)}, {"PATH": path})

    return images.ensure(tag, fit, watcher)
