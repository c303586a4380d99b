"""The archives of `pg_dump`, which only `pg_restore` can read."""

import shutil
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.files.text import open_bytes
from cleanstage.guest import layout
from cleanstage.stores.seeder import Seeder


def restore(seeder: Seeder, dump: Path) -> Path:
    """An archive as a plain script, by the pg_restore that belongs to the world's server."""
    container, inside = seeder.container, f"{layout.PRIVATE}/dump"
    if dump.is_file():
        # pg_restore reads no archive that was gzipped whole.
        with open_bytes(dump) as packed, (seeder.scratch / "archive").open("wb") as out:
            shutil.copyfileobj(packed, out)
    seeder.upload(dump if dump.is_dir() else seeder.scratch / "archive", inside)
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
    script = seeder.scratch / "restored.sql"
    with container.open("files.download", path=f"{inside}.sql") as channel, script.open("wb") as out:
        shutil.copyfileobj(channel, out)
    container.call("files.run", command=["rm", "-r", inside, f"{inside}.sql"])
    return script
