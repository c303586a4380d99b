"""Loading a world's seeds into the container of its bake."""

import shutil
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.guest import layout
from cleanstage.sandbox import sql
from cleanstage.sandbox.container import Container
from cleanstage.stores.seeds import memory, postgres, sqlite
from cleanstage.suite import content
from cleanstage.suite.world import World


def store_settings(world: World) -> dict[str, dict[str, Any]]:
    """The world's stores, with what the guest's side of each must know."""
    folders = {"files": world.workdir} | {f"files/@{folder.strip('/')}": folder for folder in world.folders}
    stores: dict[str, dict[str, Any]] = {}
    if world.postgres is not None:
        stores["postgres"] = {}
    if world.sqlite:
        stores["sqlite"] = {"names": list(world.sqlite)}
    return stores | {"files": {"folders": folders}, "memory": {}}


def seed(container: Container, world: World, hide: Collection[Path], progress: Callable[[str], None]) -> None:
    def upload(source: Path, folder: str, **options: Any) -> None:
        container.unpack(lambda out: content.write_tar(source, out, **options), folder)

    with tempfile.TemporaryDirectory(prefix="cleanstage-") as scratch:

        def restore(dump: Path) -> Path:
            inside = f"{layout.PRIVATE}/dump"
            upload(dump, inside)
            program = container.call("bake.postgres_program", name="pg_restore")
            source = inside if dump.is_dir() else f"{inside}/{dump.name}"
            command = [program, "--no-owner", "--no-acl", "-f", f"{inside}.sql", source]
            done = container.call("files.run", 3600, command=command, seconds=3600)
            if done["exit_code"]:
                newer = "unsupported version" in done["output"]
                mend = (
                    "Dump it as plain SQL, or name an image with that PostgreSQL."
                    if newer
                    else "Dump it again."
                )
                raise InputError(done["output"].strip(), file=dump, mend=mend)
            script = Path(scratch, f"{dump.name}.sql")
            with container.open("files.download", path=f"{inside}.sql") as channel, script.open("wb") as out:
                shutil.copyfileobj(channel, out)
            container.call("files.run", command=["rm", "-r", inside, f"{inside}.sql"])
            return script

        if world.postgres:
            progress("Seeding PostgreSQL")
            with sql.connect(container, "app") as connection:
                postgres.load(connection, world.postgres, restore)
        for name, seeds in world.sqlite.items():
            progress(f"Seeding the SQLite database {name}")
            sqlite.build(seeds, Path(scratch, f"{name}.db"))
            upload(Path(scratch, f"{name}.db"), layout.SQLITE)
    for folder, source in ({world.workdir: world.files} | world.folders).items():
        if source:
            upload(source, folder, hide=hide, git=world.git_history)
    if world.memory:
        entries = {key: {"value": value} for key, value in memory.read(world.memory).items()}
        container.call("bake.put_records", store="memory", entries=entries)
