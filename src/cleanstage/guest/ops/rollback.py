"""The `rollback` isolation, which is broken on purpose: it restores the databases and nothing else."""

import os

from cleanstage.guest import layout
from cleanstage.guest.errors import GuestError
from cleanstage.guest.state import state
from cleanstage.guest.system import commands

_COPIES = f"{layout.PRIVATE}/rollback"


def restore() -> None:
    """The first call keeps a copy of the databases. Each later one brings it back."""
    databases = {store.folder: store for store in state.stores.values() if store.folder}
    if not databases:
        return
    listed = " ".join(databases)
    if os.path.exists(_COPIES):
        script = f"rm -rf {listed} && cp -a {_COPIES}/* {layout.ROOT}"
    else:
        script = f"mkdir {_COPIES} && cp -a {listed} {_COPIES}"
    for store in databases.values():
        store.stop()
    done = commands.run("root", script, state.environment("root"), seconds=600)
    if done.exit_code:
        raise GuestError(f"cannot roll the databases back: {done.output}")
    for store in databases.values():
        store.start()
