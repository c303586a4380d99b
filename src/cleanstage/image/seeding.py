"""Loading a world's seeds into the container of its bake. Each store has one function in `_SEEDERS`."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cleanstage.container.container import Container, result_of
from cleanstage.errors import InputError
from cleanstage.files import content
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.text import open_bytes
from cleanstage.guest import layout
from cleanstage.stores.http.vendors import variable_of
from cleanstage.stores.index import seeds as documents
from cleanstage.stores.mail import seeds as mail
from cleanstage.stores.memory import seeds as memory
from cleanstage.stores.payments import seeds as payments
from cleanstage.stores.postgres import connection as sql
from cleanstage.stores.postgres import seeds as postgres
from cleanstage.stores.sqlite import seeds as sqlite
from cleanstage.suite.world import PORTS, World
from cleanstage.watcher import Watcher

_BATCH_BYTES = 2**20


def store_settings(world: World) -> dict[str, dict[str, Any]]:
    """The world's stores, with what the guest's side of each must know."""
    folders = {"files": world.workdir} | {f"files/@{folder.strip('/')}": folder for folder in world.folders}
    vendors = {
        name: vendor.model_dump(mode="json", by_alias=True) | {"variable": variable_of(name)}
        for name, vendor in world.http.items()
    }
    settings: dict[str, dict[str, Any]] = {name: {"port": port} for name, port in PORTS.items()}
    settings["objects"]["bucket"] = world.bucket
    settings |= {
        "sqlite": {"names": list(world.sqlite)},
        "files": {"folders": folders},
        "http": {"vendors": vendors},
    }
    return {name: settings.get(name, {}) for name in world.stores}


@dataclass(frozen=True)
class _Bake:
    container: Container
    world: World
    private_paths: PrivatePaths
    scratch: Path

    def upload(self, source: Path, folder: str, **options: Any) -> None:
        try:
            self.container.unpack(lambda out: content.write_tar(source, out, **options), folder)
        except PermissionError as error:
            raise content.unreadable(error) from None

    def send(self, op: str, store: str, entries: Iterable[Any]) -> None:
        batch, size = [], 0
        for entry in entries:
            text = json.dumps(entry, default=float)
            batch.append(json.loads(text))
            if (size := size + len(text)) > _BATCH_BYTES:
                self.container.call(op, name=store, entries=batch)
                batch, size = [], 0
        self.container.call(op, name=store, entries=batch)


def seed(container: Container, world: World, private_paths: PrivatePaths, watcher: Watcher) -> None:
    with tempfile.TemporaryDirectory(prefix="cleanstage-") as scratch:
        bake = _Bake(container, world, private_paths, Path(scratch))
        for name, seeder in _SEEDERS.items():
            if getattr(world, name):
                watcher.doing(f"Seeding {name}")
                seeder(bake)


def _postgres(bake: _Bake) -> None:
    with sql.connect(bake.container, "app") as connection:
        postgres.load(
            connection, bake.world.postgres or [], lambda dump: _restore(bake, dump), bake.private_paths
        )


def _restore(bake: _Bake, dump: Path) -> Path:
    """An archive as a plain script, by the pg_restore that belongs to the world's server."""
    container, inside = bake.container, f"{layout.PRIVATE}/dump"
    if dump.is_file():
        # pg_restore reads no archive that was gzipped whole.
        with open_bytes(dump) as packed, (bake.scratch / "archive").open("wb") as out:
            shutil.copyfileobj(packed, out)
    bake.upload(dump if dump.is_dir() else bake.scratch / "archive", inside)
    program = container.call("bake.postgres_program", name="pg_restore")
    command = [
        program,
        "--no-owner",
        "--no-acl",
        "-f",
        f"{inside}.sql",
        inside if dump.is_dir() else f"{inside}/archive",
    ]
    done = container.call("files.run", 3600, command=command, seconds=3600)
    if done["exit_code"]:
        mend = "Dump it again."
        if "unsupported version" in done["output"]:
            mend = "A newer pg_dump wrote it. Dump it as plain SQL, or name an `image` with that PostgreSQL."
        raise InputError(done["output"].strip(), file=dump, mend=mend)
    script = bake.scratch / "restored.sql"
    with container.open("files.download", path=f"{inside}.sql") as channel, script.open("wb") as out:
        shutil.copyfileobj(channel, out)
    container.call("files.run", command=["rm", "-r", inside, f"{inside}.sql"])
    return script


def _sqlite(bake: _Bake) -> None:
    for name, seeds in bake.world.sqlite.items():
        sqlite.build(seeds, bake.scratch / f"{name}.db", bake.private_paths, bake.world.now)
        bake.upload(bake.scratch / f"{name}.db", layout.SQLITE)


def _files(bake: _Bake) -> None:
    for source in bake.world.files:
        bake.upload(source, bake.world.workdir, private_paths=bake.private_paths, git=bake.world.git_history)


def _folders(bake: _Bake) -> None:
    for folder, sources in bake.world.folders.items():
        for source in sources:
            bake.upload(source, folder, private_paths=bake.private_paths, git=bake.world.git_history)


def _memory(bake: _Bake) -> None:
    for path in bake.world.memory:
        bake.send(
            "seed.records", "memory", ((key, {"value": value}) for key, value in memory.read(path).items())
        )


def _index(bake: _Bake) -> None:
    for path in bake.world.index or ():
        bake.send("seed.records", "index", documents.read(path, bake.private_paths))


def _objects(bake: _Bake) -> None:
    for root in bake.world.objects or ():
        for key, path in content.walk(root, private_paths=bake.private_paths):
            if path.is_symlink():
                mend = "Put a copy of the file in its place."
                raise InputError("a bucket can't hold a link", file=path, mend=mend)
            if path.is_file() and path.name != ".gitkeep":
                with path.open("rb") as file, bake.container.open("seed.an_object", 600, key=key) as channel:
                    shutil.copyfileobj(file, channel)
                    channel.finish()
                    result_of(channel.receive())


def _mail(bake: _Bake) -> None:
    for path in bake.world.mail or ():
        bake.send("seed.mail", "mail", mail.read(path, bake.private_paths))


def _payments(bake: _Bake) -> None:
    bake.send("seed.records", "payments", payments.read(bake.world.payments or []).items())


# By the key of the world that lists the seeds.
_SEEDERS: dict[str, Callable[[_Bake], None]] = {
    "postgres": _postgres,
    "sqlite": _sqlite,
    "files": _files,
    "folders": _folders,
    "memory": _memory,
    "index": _index,
    "objects": _objects,
    "mail": _mail,
    "payments": _payments,
}
