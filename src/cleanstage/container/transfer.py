"""Carries baked images from one engine to another, as a file."""

import gzip
import os
import re
import tempfile
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path

from cleanstage.container import images, leftovers
from cleanstage.errors import InputError
from cleanstage.files.text import open_bytes


def with_ancestors(tags: Collection[str]) -> list[str]:
    """These, and the images of ours that they are built on. A bake looks those up, and they add no layer."""
    stacks = [images.get(tag).layers for tag in tags]
    found = set(tags)
    for ours in leftovers.our_images():
        image = images.find(ours.tags[0])
        if image and image.layers and any(stack[: len(image.layers)] == image.layers for stack in stacks):
            found.update(ours.tags)
    return sorted(found)


def save(tags: Collection[str], file: Path) -> list[str]:
    """Writes the file whole or not at all, gzipped if its name says so. Returns the tags in it."""
    if file.is_file() and file.stat().st_size and not _holds_images(file):
        cause = "this file exists and holds no saved images, so it is not written over"
        raise InputError(cause, file=file, mend="Name another file, or remove this one first.")
    names = with_ancestors(tags)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".saving-") as folder:
            partial = Path(folder, "images")
            with partial.open("wb") as raw:
                zipped = file.suffix in (".gz", ".tgz")
                with gzip.GzipFile("", "wb", 1, raw, mtime=0) if zipped else nullcontext(raw) as out:
                    out.writelines(images.save(names))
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


def load(file: Path) -> list[str]:
    """Returns the tags that the file held."""
    mend = "Name a file that `cleanstage bake --save` wrote, or delete this one and bake again."
    try:
        with file.open("rb") as data:
            tags = images.load(data)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=file, mend=mend) from None
    except images.UnreadableArchive as error:
        raise InputError(error.cause, file=file, mend=mend) from None
    if not tags:
        raise InputError("Docker cannot load it: it names no image", file=file, mend=mend)
    return tags
