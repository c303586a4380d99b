import datetime
from decimal import Decimal

import pytest

from cleanstage.errors import InputError
from tests.support import dumps
from tests.support.commands import ROOT, write_files

pytestmark = pytest.mark.docker


@pytest.fixture(scope="module")
def server():
    with dumps.server() as running:
        yield running


@pytest.fixture(scope="module")
def library(server, tmp_path_factory):
    server.load(ROOT / "fixtures/seeds/library.sql")
    return server.records(), server.export(tmp_path_factory.mktemp("dumps"))


def load(server, folder, files):
    write_files(folder, files)
    server.load(*(folder / name for name in files))


@pytest.mark.parametrize("form", dumps.FORMS)
def test_every_form_of_a_dump_gives_the_same_records(server, library, form):
    records, forms = library
    assert records["postgres/books/1"]["cover"] == "\\x00ff"
    assert "postgres/lending.loans/2,2025-03-01" in records
    server.load(*forms[form])
    assert server.records() == records
    assert server.query("insert into authors (name) values ('next') returning id") == [(127,)]


def test_a_dump_of_another_server_loads_unedited(server, tmp_path):
    dump = """\
--
-- PostgreSQL database dump
--
\\restrict abc123
SET client_encoding = 'LATIN1';
SET a_setting_of_next_year = 0;
SET default_tablespace = fast_disk;
SELECT pg_catalog.set_config('search_path', '', false);
DROP DATABASE IF EXISTS shop;
CREATE DATABASE shop WITH LOCALE = 'xx_XX';
ALTER DATABASE shop SET search_path TO 'sales', 'public';
\\connect shop
CREATE SCHEMA sales AUTHORIZATION nobody_here;
CREATE TABLE sales.towns (name text);
ALTER TABLE sales.towns OWNER TO "Nobody Here";
GRANT MAINTAIN ON TABLE sales.towns TO nobody_here;
COPY sales.towns (name) FROM stdin;
Köln
\\.
\\unrestrict abc123
"""
    load(server, tmp_path, {"d.sql": dump.encode("latin-1"), "more.sql": "insert into towns values ('100%')"})
    assert server.query("select name from sales.towns") == [("Köln",), ("100%",)]


def test_the_next_seed_does_not_inherit_a_dumps_empty_search_path(server, tmp_path):
    dump = "SELECT pg_catalog.set_config('search_path', '', false);\nCREATE TABLE public.towns (name text);"
    load(server, tmp_path, {"d.sql": dump, "more.sql": "insert into towns values ('Köln')"})
    assert server.query("select name from towns") == [("Köln",)]


@pytest.mark.parametrize(
    "content",
    [
        'id,name,total,day\n1,"two\nlines é",1234.5,2024-01-31\n126,,2,\n',
        "\ufeffOrders\r\n\r\nID;Name;Total;Day\r\n"
        '1;"two\r\nlines é";1.234,50;31.01.2024\r\n;;;\r\n126;;2;\r\n',
    ],
)
@pytest.mark.parametrize(
    "schema", ["", "create table t (id serial primary key, name text, total numeric, day date)"]
)
def test_a_csv_gives_the_same_rows_however_saved_and_the_next_id_follows(server, tmp_path, schema, content):
    load(server, tmp_path, {"s.sql": schema, "t.csv": content.encode()})
    server.query("insert into t (name) values ('next')")
    assert server.query("select * from t order by id") == [
        (1, "two\nlines é", Decimal("1234.5"), datetime.date(2024, 1, 31)),
        (126, None, 2, None),
        (127, "next", None, None),
    ]


def test_json_fills_arrays_and_json_columns_and_keeps_every_digit(server, tmp_path):
    row = '{"tags": ["a \\"b\\"", null], "facts": {"n": 1}, "big": 0.12345678901234567890123}'
    load(
        server,
        tmp_path,
        {
            "s.sql": "create table t (tags text[], facts jsonb, big numeric)",
            "t.jsonl": row,
            "u.json": f"[{row}]",
        },
    )
    expected = [(['a "b"', None], {"n": 1}, Decimal("0.12345678901234567890123"))]
    assert server.query("table t") == server.query("table u") == expected


SCHEMA = (
    "create table p (id int primary key); create table t (id int primary key, p int references p, u uuid);"
)
NEWER = "--\n-- PostgreSQL database dump\n--\n-- Dumped from database version 99.1\nCREATE HOLOGRAM h;"


@pytest.mark.parametrize(
    ("name", "content", "line", "message"),
    [
        ("b.sql", "select 1;\n\nselect 1,\n  nope;", 4, 'column "nope" does not exist'),
        ("b.sql", "\ncopy p from stdin;\n1\nx\n\\.\n", 4, 'integer: "x"'),
        ("b.sql", "create extension postgis;", 1, r"apt: \[postgresql-\d+-postgis-3\]"),
        ("b.sql", NEWER, 5, "dump is from PostgreSQL 99"),
        ("b.sql", "create table `m` (id int) engine=InnoDB;", 1, "MySQL"),
        ("b.sql", "select 1;\n\\i other.sql", 2, "List that file"),
        ("b.sql", "select 1;\nbegin;\ninsert into p values (1);", 2, "never committed"),
        ("b.dump", b"PGDMP\x01\x63\x00\x04\x08\x01" + b"\0" * 40, None, "newer pg_dump"),
        ("t.csv", "id,p\n1,\n2\n", 3, "1 cells"),
        ("t.csv", "id,u\n1,\n\n2,not-a-uuid\n", 4, "uuid"),
        ("t.csv", "id\n1\n1\n", 3, "duplicate key"),
        ("t.csv", "id,p\n1,\n2,7\n", 3, "violates foreign key"),
        ("t.csv", "id,colour\n1,red\n", 1, "no column 'colour'"),
        ("v.jsonl", '{"a": "x"}\n{"a": "\\u0000"}', 2, "NUL|0x00"),
    ],
)
def test_a_bad_seed_stops_with_file_line_cause_and_mend(server, tmp_path, name, content, line, message):
    with pytest.raises(InputError, match=message) as refused:
        load(server, tmp_path, {"schema.sql": SCHEMA, name: content})
    assert (refused.value.file, refused.value.line) == (tmp_path / name, line)
    assert refused.value.mend


def test_only_a_change_of_owner_is_left_out_of_an_alter(server, tmp_path):
    script = """
        create table pets (owner text);
        alter table pets rename column owner to keeper;
        alter table pets add column age int default 3, owner to nobody_here;
        alter table pets owner to nobody_here;
        insert into pets values ('c1');
    """
    load(server, tmp_path, {"s.sql": script})
    assert server.query("select keeper, age from pets") == [("c1", 3)]
