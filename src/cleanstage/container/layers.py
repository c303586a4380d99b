"""Lays tar files over an image without a container.

A commit compares every file of the image with its parent's, which takes long where there are many. Loading
an image whose lower layers the daemon has already costs only the new files.
"""

import contextlib
import hashlib
import io
import json
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from cleanstage.container import images
from cleanstage.container.build_container import build_container
from cleanstage.container.engine import client, docker_errors


def add(
    image: str, tars: Sequence[Path], tag: str, kind: str, labels: Mapping[str, str], env: Mapping[str, str]
) -> None:
    """Makes `tag`: the image with these files, labels and variables."""
    with docker_errors("add a layer"):
        # containerd's image store wants every layer in the file.
        if "io.containerd.snapshotter" not in str(client().info().get("DriverStatus")):
            _load(image, tars, tag, {images.LABEL: kind, **labels}, env)
    if images.find(tag) is None:
        with build_container(image, ["unused"]) as container:
            for tar in tars:
                with tar.open("rb") as file:
                    container.put(file)
            container.commit(tag, kind, labels, env)


def _load(
    image: str, tars: Sequence[Path], tag: str, labels: Mapping[str, str], env: Mapping[str, str]
) -> None:
    parent = client().images.get(image).attrs
    below: list[str] = parent["RootFS"]["Layers"]
    variables = images.get(image).variables | dict(env)
    config = {
        "architecture": parent["Architecture"],
        "os": parent["Os"],
        "created": datetime.now(UTC).isoformat(),
        "rootfs": {"type": "layers", "diff_ids": [*below, *map(_digest, tars)]},
        "config": parent["Config"]
        | {
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "Labels": {**(parent["Config"].get("Labels") or {}), **labels},
        },
    }
    names = [f"{number}.tar" for number in range(len(below) + len(tars))]
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": names}]
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name, document in (("manifest.json", manifest), ("config.json", config)):
                entry, data = tarfile.TarInfo(name), json.dumps(document).encode()
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
            for name, tar in zip(names[len(below) :], tars, strict=True):
                archive.add(tar, name)
        file.seek(0)
        # An engine that refuses this gets the files through a container.
        with contextlib.suppress(images.UnreadableArchive):
            images.load(file)


def _digest(tar: Path) -> str:
    with tar.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
