import contextlib
import socket
import threading

import pytest

from cleanstage.errors import InputError
from cleanstage.guest import wire
from cleanstage.starter import dump
from cleanstage.starter.from_postgres import suite_from_postgres
from cleanstage.suite.load import load
from tests.support import dumps
from tests.support.commands import ROOT, write_files


@pytest.fixture(scope="module")
def database():
    """A server on loopback, and its URL."""
    with dumps.server() as server, socket.create_server(("127.0.0.1", 0)) as door:

        def serve(peer):
            with server.container.open("inspect.postgres", role="app") as channel:
                channel.receive()
                wire.splice(channel, peer)

        def accept():
            with contextlib.suppress(OSError):
                while True:
                    threading.Thread(target=serve, args=(door.accept()[0],), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        password = server.connection.info.password
        yield (
            server,
            f"postgresql+psycopg://app:{password}@127.0.0.1:{door.getsockname()[1]}/app?sslmode=disable",
        )


@pytest.mark.docker
def test_the_dump_is_the_database_which_is_not_written_to_and_the_first_task_can_be_done(
    database, tmp_path, monkeypatch
):
    server, url = database
    monkeypatch.setattr(dump, "_installed", lambda _: None)
    server.load(ROOT / "fixtures/shop/shop.sql")
    records, counter = server.records(), "select pg_snapshot_xmax(pg_current_snapshot())::text"
    before = server.query(counter)
    suite_from_postgres(url, tmp_path)
    assert server.query(counter) == before
    assert all(server.connection.info.password not in path.read_text() for path in tmp_path.iterdir())

    suite = load(tmp_path)
    server.load(*suite.world.postgres)
    assert server.records() == records
    [task] = suite.tasks
    assert server.query(task.requires[0].sql) == [(task.requires[0].equals,)]
    server.query(task.reference[0].arguments["query"])
    assert server.query(task.checks[0].sql) == [(task.checks[0].equals,)]
    assert [path for path, record in server.records().items() if record != records[path]] == task.may_change


@pytest.mark.docker
def test_a_dump_that_fails_leaves_nothing_and_no_password_is_on_its_command_line(
    database, tmp_path, monkeypatch
):
    server, url = database
    script = '#!/bin/sh\n[ "$1" = --version ] && echo "pg_dump 99.0" && exit\n'
    script += 'echo "permission denied: $*" >&2; exit 1'
    (write_files(tmp_path, {"bin/pg_dump": script}) / "bin/pg_dump").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(InputError, match=r"(?s)dbname=app.*pg_read_all_data") as refused:
        suite_from_postgres(url, tmp_path / "new")
    assert server.connection.info.password not in str(refused.value)
    assert not list((tmp_path / "new").iterdir())


@pytest.mark.parametrize("url", ["mysql://app:hunter2@127.0.0.1/x", "postgresql://app:hunter2@127.0.0.1:1/x"])
def test_a_bad_url_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(InputError) as refused:
        suite_from_postgres(url, tmp_path / "new")
    assert "hunter2" not in str(refused.value) and not (tmp_path / "new").exists()
