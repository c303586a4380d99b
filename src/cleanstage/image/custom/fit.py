"""Makes a user's image fit for trials: without volumes, and with the programs that the guest needs."""

import importlib.resources
import json
from dataclasses import dataclass
from pathlib import Path

from cleanstage.container import images, layers
from cleanstage.container.build_container import build_container
from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.files.digests import digest_data
from cleanstage.image.base import runtime
from cleanstage.watcher import Watcher

_SURVEY_LABEL = "cleanstage.survey"


@dataclass(frozen=True)
class GuestImage:
    """An image in which the guest can run."""

    tag: str
    python: str
    """The program that runs the guest."""
    faketime: str | None
    """The path of libfaketime, if it works in this image."""


def without_volumes(image: str, watcher: Watcher) -> str:
    """Docker would make a volume for each VOLUME in every trial, and leave its content out of the bake."""
    original = images.get(image)
    if not original.has_volumes:
        return image
    tag = f"cleanstage-flat:{original.content_key[:24]}"

    def flatten() -> None:
        watcher.doing(f"Copying {image} without its volumes")
        with build_container(image, ["unused"]) as container:
            images.import_files(images.export_files(container.id), f"{tag}-files", "flat")
        # An import could set the variables too, but Docker and Podman unquote them differently.
        layers.add(f"{tag}-files", [], tag, "flat", {}, original.variables)

    return images.ensure(tag, flatten, watcher)


def fitted(image: str, parts: list[str], watcher: Watcher) -> GuestImage:
    """`image` with those of the base image's `parts` that it lacks."""
    original = images.get(image)
    survey = importlib.resources.files("cleanstage.guest").joinpath("survey.py").read_text()
    tag = f"cleanstage-fitted:{digest_data([original.content_key, parts, runtime.version(), survey])[:24]}"

    def fit() -> None:
        watcher.doing(f"Fitting {image} for the guest")
        tars = [runtime.part_tar(part, watcher) for part in parts]
        with build_container(image, [runtime.PYTHON, "-I", "-B", "-c", survey, runtime.ROOT]) as container:
            for tar in tars:
                with tar.open("rb") as file:
                    container.put(file)
            try:
                found = json.loads(container.run().splitlines()[-1])
            except images.BuildFailure as failure:
                raise EnvironmentFailure(
                    f"the guest's Python does not run in {image}:\n{failure.log}",
                    mend="Use a Linux image for the engine's architecture.",
                ) from None
            if not found["shell"]:
                raise InputError(f"{image} has no /bin/sh", mend="Add a shell to it. BusyBox's will do.")
            # Last, so that the image's own programs come first.
            path = f"{original.variables['PATH']}:{Path(runtime.PYTHON).parent}:{runtime.POSTGRES}"
            container.commit(tag, "fitted", {_SURVEY_LABEL: json.dumps(found)}, {"PATH": path})

    images.ensure(tag, fit, watcher)
    surveyed = json.loads(images.get(tag).labels[_SURVEY_LABEL])
    return GuestImage(tag, surveyed["python"], surveyed["clock"])
