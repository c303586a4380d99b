"""The guest's SQLite store, run in this process on seeds that have every odd kind of key."""

import os
import random
import sqlite3
from contextlib import closing, suppress

import pytest

from cleanstage.guest import layout, records
from cleanstage.guest.stores import sqlite

SEED = """
create table wide (id integer primary key, v);
create table cased (id text primary key collate nocase, v text collate nocase) without rowid;
create table loose (id primary key, v);
create table odd (id primary key, v);
create table pair (id, v, primary key (id, v));
create table keyless (id, v);
with n(i) as (values (1) union all select i + 1 from n where i < 9)
insert into wide select i, printf('%.*c', 3000 * i, 'a') from n;
insert into cased values ('a', 'a'), ('b', 'b');
insert into loose values (1, 'a'), ('a', 2);
insert into odd values (1, 'a'), ('1', 'b'), (null, 'c');
insert into pair values (1, 'a'), (1, 2);
insert into keyless values (1, 'a'), (1, 'a');
"""
TABLES = ["wide", "cased", "loose", "odd", "pair", "keyless"]
VALUES = ["1", "'1'", "2", "2.0", "'a'", "'A'", "null", "x'61'"]
WRITES = [
    "insert into {t} values ({a}, {b})",
    "replace into {t} values ({a}, {b})",
    "update {t} set v = {b} where id = {a}",
    "update {t} set id = {b} where id = {a}",
    "update {t} set v = upper(v)",
    "update wide set v = substr(v, 2) || 'z' where id = 9",
    "delete from {t} where id = {a}",
    "delete from {t}",
    "drop table {t}",
    "alter table loose rename to x; alter table odd rename to loose; alter table x rename to odd",
    "vacuum",
]


@pytest.fixture
def store(tmp_path, monkeypatch):
    for name in ("SQLITE", "ARCHIVE"):
        monkeypatch.setattr(layout, name, str(tmp_path / name))
    monkeypatch.setattr(sqlite, "_COPIES", str(tmp_path / "copies"))
    monkeypatch.setattr(records, "_archive", None)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    store = sqlite.Sqlite("sqlite", {"names": ["db"]})
    store.create()
    run(SEED)
    records.write_archive(store.seal())
    return store


def run(script):
    with closing(sqlite3.connect(sqlite.file_of("db"))) as database, suppress(sqlite3.Error):
        database.executescript(f"pragma synchronous = off; {script}")


@pytest.mark.parametrize("seed", range(int(os.environ.get("CLEANSTAGE_TEST_SEEDS", "12"))))
def test_the_diff_of_random_writes_equals_a_full_comparison(store, seed):
    dice, history = random.Random(seed), []
    before = dict(store.records())
    assert len(before) == 26
    for _ in range(15):
        history.append(
            dice.choice(WRITES).format(t=dice.choice(TABLES), a=dice.choice(VALUES), b=dice.choice(VALUES))
        )
        run(history[-1])
        now = dict(store.records())
        naive = [
            (path, before.get(path), now.get(path))
            for path in before | now
            if before.get(path) != now.get(path)
        ]
        assert sorted(store.changes()) == sorted(naive), history


def test_only_the_touched_table_is_scanned(store, monkeypatch):
    queries, select = [], sqlite._Database._select
    monkeypatch.setattr(
        sqlite._Database, "_select", lambda self, query: queries.append(query) or select(self, query)
    )
    run("update cased set v = 'A' where id = 'a'")
    assert [path for path, _, _ in store.changes()] == ["sqlite/db/cased/a"]
    # A SQLite without dbstat can't tell which table a page belongs to.
    assert len(queries) == (1 if store.settings["tables"]["db"]["wide"]["spans"] else len(TABLES))


@pytest.mark.parametrize(
    "script",
    [
        "alter table wide add column g as (json_extract(v, '$.a'))",
        "pragma writable_schema = on; update sqlite_master set sql = 'garbage' where name = 'wide'",
    ],
)
def test_a_database_that_the_agent_made_unreadable_is_a_change_and_no_error(store, script):
    run(script)
    assert "sqlite/db/@unreadable" in [path for path, _, _ in store.changes()]
