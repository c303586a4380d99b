"""Dumps a database that exists, with this machine's pg_dump or the base image's."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

import psycopg

from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.source_lines import SourceLines
from cleanstage.guest import wire
from cleanstage.starter.bridge import Bridge
from cleanstage.stores.postgres import ops
from cleanstage.suite.world import World
from cleanstage.watcher import Watcher

# A row whose credential is replaced may belong in another partition.
_OPTIONS = ["--no-owner", "--no-acl", "--no-subscriptions", "--encoding=UTF8", "--load-via-partition-root"]
_LOGIN = {"PGUSER": "dump", "PGDATABASE": "dump", "PGSSLMODE": "disable", "PGGSSENCMODE": "disable"}
_SECONDS = 24 * 3600
# All three refusals have one SQLSTATE. The server's function that raised it tells them apart.
_MENDS = {
    "check_enable_rls": "Row security hides rows from this role, even with pg_read_all_data. "
    "Connect as a role that has BYPASSRLS.",
    "inv_open": "pg_read_all_data does not cover large objects. "
    "Connect as their owner, or `grant select on large object` each of them.",
}
_READ_ALL = "Connect as a role that may read every table and sequence, such as a member of pg_read_all_data."


def dump(connection: psycopg.Connection[Any], target: Path, watcher: Watcher) -> None:
    """Leaves the connection in the dump's read-only transaction. End it with `bridge.leave`."""
    version = connection.info.server_version // 10000
    bridge = Bridge(connection)
    program = _installed(version)
    failure = _here(program, bridge, target) if program else _in_container(bridge, target, watcher)
    if failure is None:
        return
    if isinstance(bridge.error, psycopg.errors.InsufficientPrivilege):
        mend = _MENDS.get(bridge.error.diag.source_function or "", _READ_ALL)
    elif bridge.error:
        mend = "Try again. A pooler must allow transactions: if it does not, give the server's own address."
    else:
        mend = f"Check the disk's free space, and that PATH has pg_dump {version} or later."
    raise InputError(failure.strip(), mend=mend)


def _installed(version: int) -> str | None:
    """A pg_dump refuses a server that is newer than itself."""
    if not (program := shutil.which("pg_dump")):
        return None
    answer = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    found = re.search(r"\d+", answer.stdout)
    return program if found and int(found[0]) >= version else None


def _here(program: str, bridge: Bridge, target: Path) -> str | None:
    # The bridge asks for no password, so its socket is in a folder that only this user can enter.
    with tempfile.TemporaryDirectory() as private, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{private}/.s.PGSQL.5432")
        listener.listen()
        listener.settimeout(0.1)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        environment |= _LOGIN | {"PGHOST": private, "PGPORT": "5432"}
        log = Path(private, "log")
        with log.open("wb") as errors:
            process = subprocess.Popen(
                [program, *_OPTIONS, f"--file={target}"], env=environment, stderr=errors
            )
        try:
            while process.poll() is None:
                try:
                    client, _ = listener.accept()
                except TimeoutError:
                    continue
                bridge.serve(client)
        finally:
            process.kill()
            process.wait()
        return log.read_text("utf-8", "replace") if process.returncode else None


def _in_container(bridge: Bridge, target: Path, watcher: Watcher) -> str | None:
    """The base image's pg_dump, which reaches the bridge and nothing else."""
    from cleanstage.image.world_builder import WorldBuilder

    def relay(channel: wire.Channel) -> None:
        ours, theirs = socket.socketpair()
        threading.Thread(target=bridge.serve, args=(ours,), daemon=True).start()
        wire.splice(channel, theirs)

    watcher.doing("Dumping with the base image's pg_dump")
    world = World.model_validate({"postgres": []})
    builder = WorldBuilder.of(world, PrivatePaths([]), SourceLines(), watcher)
    with builder.migrated() as container:
        guest = container.guest
        login = _LOGIN | {"PGHOST": "127.0.0.1", "PGPORT": str(guest.relay.listen("database", relay))}
        command = [ops.program(guest, "pg_dump"), *_OPTIONS, "--file=/tmp/dump"]
        done = guest.files.run(command, seconds=_SECONDS, environment=login)
        if done.exit_code:
            return done.output
        with target.open("wb") as out:
            guest.files.download("/tmp/dump", out)
    return None
