"""Turning a container into a world's image: `begin`, then the seeds, then `seal`."""

import compileall
import json
import os
import py_compile
from typing import Any

from cleanstage.guest import layout, processes, records, schemas, toolbox
from cleanstage.guest.state import state
from cleanstage.guest.stores import Mapping
from cleanstage.guest.toolsets import TOOLSETS


def begin(world: dict[str, Any]) -> None:
    state.world = world
    os.makedirs(layout.PRIVATE, 0o700, exist_ok=True)
    _add_users()
    for name in world["stores"]:
        state.add_store(name).create()


def _add_users() -> None:
    """Writes the files itself, as an image need have no `useradd`."""
    users = {name: number for name, number in layout.USERS.items() if number}
    for file, line in (("/etc/passwd", "{0}:x:{1}:{1}::{2}:/bin/sh\n"), ("/etc/group", "{0}:x:{1}:\n")):
        with open(file, "a+") as table:
            table.seek(0)
            others = [row for row in table if row.partition(":")[0] not in users]
            table.truncate(0)
            table.writelines(f"{row.rstrip()}\n" for row in others)
            table.writelines(line.format(name, number, layout.HOMES[name]) for name, number in users.items())
    for name in ("agent", "service"):
        os.makedirs(layout.HOMES[name], exist_ok=True)
        os.chmod(layout.HOMES[name], 0o700)
        os.chown(layout.HOMES[name], users[name], users[name])
    os.makedirs("/tmp", exist_ok=True)
    os.chmod("/tmp", 0o1777)


def put_records(store: str, entries: dict[str, Any]) -> None:
    """Seeds a store that the guest holds in memory. A key is the record's path after the store's name."""
    found = state.stores[store]
    assert isinstance(found, Mapping)
    found.data.update(entries)


def postgres_program(name: str) -> str:
    return f"{state.world['stores']['postgres']['bin']}/{name}"


def seal() -> dict[str, Any]:
    """Digests the seed. Returns its fingerprint, and the schemas of the built-in tools."""
    processes.kill(["root", "agent", "service"])
    entries = (entry for store in state.stores.values() for entry in store.seal())
    state.world["fingerprint"] = records.write_archive(entries)
    with open(layout.CONFIG, "w") as file:
        json.dump(state.world, file)
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(layout.LIBRARY, quiet=2, force=True, invalidation_mode=unchecked)
    tools = [schemas.describe(toolbox.builtin(name)) for names in TOOLSETS.values() for name in names]
    return {"fingerprint": state.world["fingerprint"], "tools": tools}
