import contextlib
import socket
import socketserver
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest

from cleanstage.errors import InputError
from cleanstage.guest import wire
from cleanstage.starter import dump
from cleanstage.starter.from_postgres import suite_from_postgres
from cleanstage.starter.lookalikes import Lookalikes
from cleanstage.starter.scrub import Scrubber
from cleanstage.stores.postgres import ops
from cleanstage.suite.loading.load import load
from tests.support import dumps
from tests.support.commands import ROOT, write_files


@pytest.fixture(scope="module")
def database():
    """A server on loopback, and its URL."""
    with dumps.server() as server, socket.create_server(("127.0.0.1", 0)) as listener:

        def serve(peer):
            with ops.tunnel(server.container.guest, "app") as (_, channel):
                wire.splice(channel, peer)

        def accept():
            with contextlib.suppress(OSError):
                while True:
                    threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        password = server.connection.info.password
        yield (
            server,
            f"postgresql+psycopg://app:{password}@127.0.0.1:{listener.getsockname()[1]}/app?sslmode=disable",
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
def test_a_dump_that_fails_leaves_nothing_and_pg_dump_is_given_no_password(database, tmp_path, monkeypatch):
    server, url = database
    script = '#!/bin/sh\n[ "$1" = --version ] && echo "pg_dump 99.0" && exit\n'
    script += 'echo "$* $PGPASSWORD $PGUSER" >&2; exit 1'
    (write_files(tmp_path, {"bin/pg_dump": script}) / "bin/pg_dump").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(InputError, match="--no-owner") as refused:
        suite_from_postgres(url, tmp_path / "new")
    assert server.connection.info.password not in str(refused.value)
    assert not list((tmp_path / "new").iterdir())


@pytest.mark.parametrize("url", ["mysql://app:hunter2@127.0.0.1/x", "postgresql://app:hunter2@127.0.0.1:1/x"])
def test_a_bad_url_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(InputError) as refused:
        suite_from_postgres(url, tmp_path / "new")
    assert "hunter2" not in str(refused.value) and not (tmp_path / "new").exists()


@contextlib.contextmanager
def overheard(url):
    """The URL of a proxy, and what the server said on each connection through it."""
    port, said = urlsplit(url).port, []

    def pump(source, target, kept):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                kept += data
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                said.append(kept := bytearray())
                threading.Thread(target=pump, args=(self.request, server, bytearray()), daemon=True).start()
                pump(server, self.request, kept)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield url.replace(f":{port}/", f":{proxy.server_address[1]}/"), said
        proxy.shutdown()


ACCOUNTS = r"""
create table "Acc.ounts" (
  id int primary key, "passwordHash" varchar(20) check ("passwordHash" ~ '^\$2b\$'), note text,
  api_token uuid unique, private_key bytea, recovery_codes text[], settings jsonb, has_password boolean,
  auth text check (auth in ('google', 'password')), feed text);
insert into "Acc.ounts" values (1, '$2b$plantedHash', E'tab\there', 'abcdefab-cdef-4bcd-8fab-cdefabcdefab',
  'plantedBytes', '{plantedOne,NULL,"planted \"two\""}',
  '{"a": [{"api_key": "plantedJson"}], "n": 1.50, "b": "kept"}',
  true, 'google', 'amqp://feed:plantedUrl@queue/x');
create table visits (id int primary key, who uuid references "Acc.ounts" (api_token));
insert into visits values (1, 'abcdefab-cdef-4bcd-8fab-cdefabcdefab');
create table "A" (key text primary key, value text);
insert into "A" values ('a_secret', 'plantedSetting'), ('theme', 'dark');
create table sessions (token text primary key, device text) partition by hash (token);
create table sessions_0 partition of sessions for values with (modulus 2, remainder 0);
create table sessions_1 partition of sessions for values with (modulus 2, remainder 1);
insert into sessions select 'planted' || n, 'phone' from generate_series(1, 20) n;
create function one() returns int language sql as 'select 1';
select lo_from_bytea(4242, 'a large object');
"""


@pytest.mark.docker
def test_the_copy_has_no_credentials_and_no_pooler_could_hand_on_its_session(database, tmp_path, monkeypatch):
    server, url = database
    monkeypatch.setattr(dump, "_installed", lambda _: None)
    server.load()
    server.query(ACCOUNTS)
    folder = write_files(tmp_path, {".gitignore": "mine"})
    with overheard(url) as (proxied, said):
        suite_from_postgres(proxied, folder)
    server.query("select lo_unlink(4242)")

    # A pooler takes a session back whenever the server says that it is idle. It said so only at the login.
    [answers] = said
    assert answers.count(b"Z\0\0\0\5I") == 1 < answers.count(b"Z\0\0\0\5T")
    written = "".join(path.read_text() for path in folder.iterdir())
    assert not [secret for secret in ("planted", "abcdefab-", b"planted".hex()) if secret in written]
    assert '#   "public.visits.who"' in written and (folder / ".gitignore").read_text().startswith("mine\n")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    subprocess.run(["git", "check-ignore", "-q", "seed.sql"], cwd=folder, check=True)

    server.load(folder / "seed.sql")
    kept = """select note, auth, settings->>'n', settings->>'b', recovery_codes[2],
        cardinality(recovery_codes), length(private_key) from "Acc.ounts" join visits on who = api_token"""
    assert server.query(kept) == [("tab\there", "google", "1.50", "kept", None, 3, 12)]
    assert server.query("""select value, (select count(*) from sessions) from "A" where key = 'theme'""") == [
        ("dark", 20)
    ]
    assert server.query("select lo_get(4242), lo_unlink(4242)") == [(b"a large object", 1)]
    assert "set note to" in load(folder).tasks[0].prompt


@pytest.mark.docker
def test_this_machines_pg_dump_is_served_and_row_security_gets_its_own_advice(
    database, tmp_path, monkeypatch
):
    server, url = database
    server.load()
    server.query("create table t (a int); alter table t enable row level security")
    script = f"""#!{sys.executable}
import sys
if sys.argv[1] == "--version":
    sys.exit(print("pg_dump 99.0"))
import psycopg
psycopg.connect(autocommit=True).execute("set role pg_read_all_data; set row_security = off; table public.t")
"""
    (write_files(tmp_path, {"bin/pg_dump": script}) / "bin/pg_dump").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(InputError, match="row-level security") as refused:
        suite_from_postgres(url, tmp_path / "new")
    assert "BYPASSRLS" in refused.value.mend


class EmptyCatalogue:
    def execute(self, _):
        return []


def test_a_foreign_servers_credentials_are_not_copied(tmp_path):
    raw = """CREATE SERVER s FOREIGN DATA WRAPPER w OPTIONS (
    host 'kept',
    "api_key" 'planted''s'
);
CREATE USER MAPPING FOR public SERVER s OPTIONS (
    password 'planted;
too'
);
CREATE FUNCTION f() RETURNS text AS $$ select '
CREATE USER MAPPING kept;' $$;
"""
    scrubber = Scrubber(EmptyCatalogue())
    scrubber.copy(write_files(tmp_path, {"raw.sql": raw}) / "raw.sql", tmp_path / "seed.sql")
    seed = (tmp_path / "seed.sql").read_text()
    assert ("planted" in seed, seed.count("kept"), scrubber.user_mappings) == (False, 2, 1)


def test_short_values_stay_unique_and_equal_ones_equal():
    made, codes = Lookalikes(), [f"{number:04}" for number in range(2000)]
    replaced = [made.text(code) for code in codes]
    assert len(set(replaced)) == len(codes) and replaced == [made.text(code) for code in codes]
    assert all(new != old and new.isdigit() for old, new in zip(codes, replaced, strict=True))


def test_a_hash_keeps_its_scheme_alone():
    made = Lookalikes().text("$2b$12$" + "planted" * 4)
    assert made.startswith("$2b$12$") and "planted" not in made
