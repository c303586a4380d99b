"""Carries baked images from one daemon to another, as a file."""

import gzip
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import docker.errors

from cleanstage.container import images, leftovers
from cleanstage.container.engine import client, docker_errors
from cleanstage.errors import InputError
from cleanstage.files.text import open_bytes
from cleanstage.image.base.base_image import base_tag


def with_ancestors(tags: Collection[str]) -> list[str]:
    """These, and the images of ours that they are built on. A bake looks those up, and they add no layer."""
    stacks = [images.details(tag)["RootFS"]["Layers"] for tag in tags]
    found = set(tags)
    for image in leftovers.our_images():
        facts = images.inspect(image["Id"])
        layers = facts["RootFS"]["Layers"] if facts else None
        if layers and any(stack[: len(layers)] == layers for stack in stacks):
            found.update(tag for tag in image["RepoTags"] if tag.startswith("cleanstage-"))
    # The guest's Python for any other image comes out of the base.
    return sorted(found | ({base_tag()} if images.inspect(base_tag()) else set()))


def save(tags: Collection[str], file: Path) -> list[str]:
    """Writes the file whole or not at all, gzipped if its name says so. Returns the tags in it."""
    if file.is_file() and file.stat().st_size and not _holds_images(file):
        cause = "this file exists and holds no saved images, so it is not written over"
        raise InputError(cause, file=file, mend="Name another file, or remove this one first.")
    with docker_errors("save the images"):
        names = with_ancestors(tags)
        # The client's own call saves one image, which would repeat the layers that they share.
        api: Any = client().api
        response = api.get(f"{api.base_url}/images/get", params={"names": names}, stream=True)
        api._raise_for_status(response)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with response, tempfile.TemporaryDirectory(dir=file.parent, prefix=".saving-") as folder:
            with open(partial := Path(folder, "images"), "wb") as raw:
                zipped = file.suffix in (".gz", ".tgz")
                with gzip.GzipFile("", "wb", 1, raw, mtime=0) if zipped else nullcontext(raw) as out:
                    out.writelines(_chunks(response))
            os.replace(partial, file)
    except OSError as error:
        raise InputError(
            f"cannot write it: {error.strerror or error}", file=file, mend="Name a file where there is room."
        ) from None
    return names


def _holds_images(file: Path) -> bool:
    """Judged by the first entry of the archive, so that a copy which was cut short is replaced too."""
    with open_bytes(file) as content:
        return bool(re.match(rb"(\./)?(blobs/|[0-9a-f]{64}[./])", content.read(100)))


def _chunks(response: Any) -> Iterator[bytes]:
    with docker_errors("save the images"):
        yield from response.iter_content(2**20)


def load(file: Path) -> list[str]:
    """Returns the tags that the file held."""
    mend = "Name a file that `cleanstage bake --save` wrote, or delete this one and bake again."
    try:
        data = file.open("rb")
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=file, mend=mend) from None
    with data, docker_errors("load the images"):
        try:
            api: Any = client().api
            events = list(api.load_image(data, quiet=True) or [])
        except docker.errors.APIError as error:
            events = [{"error": error.explanation}]
    said = [event.get("stream", "").strip() for event in events]
    tags = [line.removeprefix("Loaded image: ") for line in said if line.startswith("Loaded image: ")]
    faults = [event["error"] for event in events if "error" in event]
    if faults or not tags:
        raise InputError(
            f"Docker cannot load it: {(faults or ['it names no image'])[0]}", file=file, mend=mend
        )
    return tags
