"""The guest's SQLite store, run in this process on seeds that have every odd kind of key."""

import hashlib
import json
import os
import random
import sqlite3
import tracemalloc
from contextlib import closing, suppress

import pytest

from cleanstage.guest import layout, records
from cleanstage.guest.stores.sqlite import store as sqlite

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
create table counted (id integer primary key autoincrement);
insert into counted values (5); delete from counted;
"""
TABLES = ["wide", "cased", "loose", "odd", "pair", "keyless"]
VALUES = ["1", "'1'", "2", "2.0", "'a'", "'A'", "null", "x'61'", r"'\x61'"]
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
    monkeypatch.setattr(layout, "ARCHIVE", str(tmp_path / "archive"))
    for module in ("sqlite", "sqlite.store"):
        monkeypatch.setattr(f"cleanstage.guest.stores.{module}.FOLDER", str(tmp_path / "databases"))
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
    assert len(before) == 27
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
        sqlite._Database, "_select", lambda self, *query: queries.append(query) or select(self, *query)
    )
    run("update cased set v = 'A' where id = 'a'")
    assert [path for path, _, _ in store.changes()] == ["sqlite/db/cased/a"]
    # A SQLite without dbstat can't tell which table a page belongs to.
    assert len(queries) == (1 if store.settings["tables"]["db"]["wide"]["spans"] else len(TABLES) + 1)


@pytest.mark.parametrize(
    "script",
    [
        "alter table wide add column g as (json_extract(v, '$.a'))",
        "pragma writable_schema = on; update sqlite_master set sql = 'garbage' where name = 'wide'",
        "pragma writable_schema = on; update sqlite_master set name = cast(x'ff' as text) where name = 'odd'",
    ],
)
def test_a_database_that_the_agent_made_unreadable_is_a_change_and_no_error(store, script):
    run(script)
    assert "sqlite/db/@unreadable" in [path for path, _, _ in store.changes()]


def changed(store):
    return {path.removeprefix("sqlite/db/"): now and json.loads(now) for path, _, now in store.changes()}


@pytest.mark.parametrize(
    ("one", "other"), [("x'61'", r"'\x61'"), ("9e999", "'Infinity'"), ("cast(x'61ff' as text)", r"'a\xff'")]
)
def test_values_that_are_spelled_alike_have_different_records(store, one, other):
    run(f"update wide set v = {one} where id = 1")
    first = changed(store)
    run(f"update wide set v = {other} where id = 1")
    assert first.keys() == {"wide/1"} and changed(store) != first


def test_an_autoincrement_counter_is_a_change_only_when_it_is_set_back(store):
    run("insert into counted default values; delete from counted; analyze")
    assert changed(store) == {}
    run("update sqlite_sequence set seq = 4")
    assert changed(store)["@schema/counted"]["position"] == "set back from 6"


def test_the_version_that_migrations_keep_is_a_record(store):
    run("pragma user_version = 3")
    assert changed(store) == {"@schema/user_version,pragma": {"value": 3}}


def test_a_huge_blob_is_digested_without_being_loaded(store):
    size = 40_000_000
    run(f"update wide set v = zeroblob({size}) where id = 1")
    tracemalloc.start()
    try:
        cell = changed(store)["wide/1"]["v"]
        assert tracemalloc.get_traced_memory()[1] < size / 10
    finally:
        tracemalloc.stop()
    assert (cell["size"], cell["sha256"]) == (size, hashlib.sha256(bytes(size)).hexdigest())


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("harm", ["", "update {t} set v = 'z'", "delete from {t} where v = 'a' or id = 1"])
def test_a_flood_of_new_rows_is_summed_up_and_hides_no_other_change(store, monkeypatch, table, harm):
    run(harm.format(t=table))
    run(f"""with n(i) as (values (100) union all select i + 1 from n where i < 399)
            insert into {table} select i, i from n""")
    listed = {path: (seed, now) for path, seed, now in store.changes()}
    monkeypatch.setattr(records, "MAX_ADDED", 10)
    summed = {path: (seed, now) for path, seed, now in store.changes()}
    summary = json.loads(summed.pop(f"sqlite/db/{table}/%")[1])
    assert summed == {path: pair for path, pair in listed.items() if pair[0]}
    assert summary["rows"] == len(listed) - len(summed) >= 300
