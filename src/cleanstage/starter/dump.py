"""Dumps a database that exists. pg_dump only reads, in a read-only transaction."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

from psycopg import ConnectionInfo

from cleanstage.errors import InputError
from cleanstage.guest import wire
from cleanstage.sandbox.images import Progress
from cleanstage.suite.world import World

_OPTIONS = ["--no-owner", "--no-acl", "--no-subscriptions", "--no-password", "--encoding=UTF8"]
_SECONDS = 24 * 3600


def dump(source: ConnectionInfo, target: Path, progress: Progress) -> None:
    """Writes the whole dump, or nothing."""
    version = source.server_version // 10000
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_suffix(".partial")
    try:
        program = _installed(version)
        complaint = _here(program, source, partial) if program else _in_container(source, partial, progress)
        if complaint is None:
            partial.replace(target)
            return
    finally:
        partial.unlink(missing_ok=True)
    mend = "Connect as a role that may read every table, such as a member of pg_read_all_data."
    if not program and "permission denied" not in complaint:
        mend = f"Install pg_dump {version} or later (postgresql-client or libpq), and put it on PATH."
    raise InputError(complaint.strip(), mend=mend)


def _installed(version: int) -> str | None:
    """A pg_dump refuses a server that is newer than itself."""
    if not (program := shutil.which("pg_dump")):
        return None
    answer = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    found = re.search(r"\d+", answer.stdout)
    return program if found and int(found[0]) >= version else None


def _here(program: str, source: ConnectionInfo, target: Path) -> str | None:
    # Other users of this machine can read a command line, but not its environment. `dsn` has no password.
    secret = {"PGPASSWORD": source.password} if source.password else {}
    command = [program, *_OPTIONS, f"--file={target}", f"--dbname={source.dsn}"]
    done = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else None


def _in_container(source: ConnectionInfo, target: Path, progress: Progress) -> str | None:
    """The base image's pg_dump, which reaches the database through this process, and nothing else."""
    from cleanstage.sandbox.bake import Oven

    is_local = source.host.startswith("/")

    def relay(channel: wire.Channel) -> None:
        if is_local:
            peer = socket.socket(socket.AF_UNIX)
            peer.connect(f"{source.host}/.s.PGSQL.{source.port}")
        else:
            peer = socket.create_connection((source.hostaddr or source.host, source.port))
        wire.splice(channel, peer)

    progress("Dumping with the base image's pg_dump")
    with Oven(World(postgres=[]), (), progress).migrated() as container:
        login = {
            "PGHOSTADDR": "127.0.0.1",
            "PGPORT": str(container.listen("database", relay)),
            "PGHOST": "localhost" if is_local else source.host,
            "PGDATABASE": source.dbname,
            "PGUSER": source.user,
            "PGPASSWORD": source.password,
            "PGSSLMODE": source.get_parameters().get("sslmode", "prefer"),
        }
        command = [container.call("bake.postgres_program", name="pg_dump"), *_OPTIONS, "--file=/tmp/dump"]
        done = container.call("files.run", _SECONDS, command=command, seconds=_SECONDS, environment=login)
        if done["exit_code"]:
            return str(done["output"])
        with container.open("files.download", path="/tmp/dump") as channel, target.open("wb") as out:
            shutil.copyfileobj(channel, out)
    return None
