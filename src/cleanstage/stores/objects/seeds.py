"""Folders whose files become the bucket's objects."""

import shutil
from pathlib import Path

from cleanstage.container.container import result_of
from cleanstage.errors import InputError
from cleanstage.files.content import walk
from cleanstage.stores.seeder import Seeder


def upload(folder: Path, seeder: Seeder) -> None:
    for key, path in walk(folder, private_paths=seeder.private_paths):
        if path.is_symlink():
            mend = "Put a copy of the file in its place."
            raise InputError("a bucket can't hold a link", file=path, mend=mend)
        if path.is_file() and path.name != ".gitkeep":
            with path.open("rb") as file, seeder.container.open("seed.an_object", 600, key=key) as channel:
                shutil.copyfileobj(file, channel)
                channel.finish()
                result_of(channel.receive())
