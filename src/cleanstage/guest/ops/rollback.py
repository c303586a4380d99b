"""The `rollback` isolation, which is broken on purpose: it restores the databases and nothing else."""

import os

from cleanstage.guest import layout
from cleanstage.guest.errors import GuestError
from cleanstage.guest.state import state
from cleanstage.guest.stores.postgres import store as postgres
from cleanstage.guest.system import commands

_COPIES = f"{layout.PRIVATE}/rollback"


def restore() -> None:
    """The first call keeps a copy of the databases. Each later one brings it back."""
    folders = [folder for folder in (layout.PGDATA, layout.SQLITE) if os.path.isdir(folder)]
    if not folders:
        return
    listed = " ".join(folders)
    if os.path.exists(_COPIES):
        script = f"rm -rf {listed} && cp -a {_COPIES}/* {layout.ROOT}"
    else:
        script = f"mkdir {_COPIES} && cp -a {listed} {_COPIES}"
    if "postgres" in state.stores:
        postgres.server().stop()
    done = commands.run("root", script, state.environment("root"), seconds=600)
    if done.exit_code:
        raise GuestError(f"cannot roll the databases back: {done.output}")
    if "postgres" in state.stores:
        postgres.server().start()
