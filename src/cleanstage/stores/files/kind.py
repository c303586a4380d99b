"""Files: the working folder, and any further folders that a world tracks."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import AfterValidator, Field

from cleanstage.files.fields import Section
from cleanstage.guest import layout
from cleanstage.stores.kind import DAMAGED, READS, WRITES, Call, Clash, Fields, Kind, Seeds, check_of_field

if TYPE_CHECKING:
    from cleanstage.files.privacy.paths import PrivatePaths
    from cleanstage.stores.seeder import Seeder

_NOT_TRACKED = (layout.ROOT, "/proc", "/sys", "/dev")


def _is_folder(written: str) -> str:
    """`~` is the agent's home."""
    folder = posixpath.normpath(layout.HOMES["agent"] + written[1:] if f"{written}/"[:2] == "~/" else written)
    if not folder.startswith("/") or "\0" in folder:
        raise ValueError(f"{written!r} is no folder in the container. Start it with / or ~/")
    if not folder.strip("/") or any(f"{folder}/".startswith(f"{top}/") for top in _NOT_TRACKED):
        raise ValueError(f"{folder} can't be tracked. Name a folder of the agent's, such as ~/.cache")
    return folder


Folder = Annotated[str, AfterValidator(_is_folder)]


class FilesKeys(Section):
    files: Seeds = Field(default_factory=list)
    """Becomes the working folder. Each is laid over those before it."""
    workdir: Folder = "/workspace"
    """The agent's working folder, which `files` seeds and `files/` tracks."""
    git_history: bool = False
    """Whether `.git` folders under `files` are seeded too."""
    folders: dict[Folder, Seeds] = Field(default_factory=dict)
    """Further folders to track: the path in the container, and its seeds if it has any."""


class Files(Kind[FilesKeys]):
    name = "files"
    config = FilesKeys
    seeds_are_text = True
    toolsets: ClassVar = {
        "shell": {"shell": WRITES},
        "files": {"read_file": READS, "write_file": WRITES, "list_files": READS},
    }
    holds_files = True
    has_content = True

    def clash(self, world: FilesKeys) -> Clash | None:
        if world.workdir not in world.folders:
            return None
        return Clash(f"{world.workdir} is the working folder", "Seed it with `files`, not with `folders`.")

    def settings(self, world: FilesKeys) -> dict[str, object]:
        further = {f"files/@{folder.strip('/')}": folder for folder in world.folders}
        return {"folders": {"files": world.workdir} | further}

    def seeds(self, world: FilesKeys) -> list[Path]:
        return [*world.files, *(seed for seeds in world.folders.values() for seed in seeds)]

    def check_seeds(self, worlds: Sequence[FilesKeys], private_paths: PrivatePaths) -> list[Path]:
        # Any file will do, so none is read.
        return []

    def seed(self, world: FilesKeys, seeder: Seeder) -> None:
        for folder, seeds in [(world.workdir, world.files), *world.folders.items()]:
            for seed in seeds:
                seeder.upload(seed, folder, git=world.git_history)

    def canary(self, world: FilesKeys, name: str, token: str) -> list[Call]:
        folders = (world.workdir, *world.folders)
        return [Call("write_file", {"path": f"{folder}/{name}", "content": token}) for folder in folders]

    def damage(self, key: str, record: Fields) -> list[Call]:
        # A folder or a link has no digest, and can't be written over.
        if "sha256" not in record:
            return []
        path = f"/{key[1:]}" if key.startswith("@") else key
        return [Call("write_file", {"path": path, "content": DAMAGED})]

    def suggest_check(
        self, key: str, record: Fields, right: Fields | None, wrong: Fields | None
    ) -> dict[str, object] | None:
        return check_of_field({"file": key}, "content", right, wrong)


KIND = Files()
