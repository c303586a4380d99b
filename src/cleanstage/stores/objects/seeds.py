"""Folders whose files become the bucket's objects."""

from pathlib import Path

from cleanstage.container.guest.store import StoreOperation
from cleanstage.errors import InputError
from cleanstage.files.content import walk
from cleanstage.stores.seeder import Seeder

_SEED = StoreOperation("objects", "seed", type(None))


def upload(folder: Path, seeder: Seeder) -> None:
    for key, path in walk(folder, private_paths=seeder.private_paths):
        if path.is_symlink():
            mend = "Put a copy of the file in its place."
            raise InputError("a bucket can't hold a link", file=path, mend=mend)
        if path.is_file() and path.name != ".gitkeep":
            with path.open("rb") as file:
                _SEED.upload(seeder.container.guest, file, key=key)
