from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cleanstage.errors import InputError
from cleanstage.stores.postgres.psql import statements


def split(script):
    found = statements(script.splitlines(keepends=True), Path("s.sql"))
    return [(one.line, one.text, *([list(one.rows)] if one.rows else [])) for one in found]


TRICKY = [
    "select ';', \"a;b\", 'it''s;'",
    "select E'\\';', 'ends in \\'",
    "select date'\\'",
    "select 1 /* a; /* nested; */ b; */ + 2",
    "select a$b$c, $1",
    "create function f() returns int as $body$ begin; select $$;$$;\nend; $body$ language plpgsql",
    "create function g() returns int begin atomic\nselect case when true then 1 end;\nselect 2;\nend",
    "create rule r as on insert to t do (select 1;\nselect 2)",
    "insert into t values ('two\n\\. lines;\n-- no comment')",
    "begin",
]
GAPS = ["", " ", "\n", "\n\n-- a comment; with 'a quote\n", "/* ; \n */ ", ";"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(GAPS), st.sampled_from(TRICKY)), max_size=6))
def test_statements_come_back_whole_with_their_lines(parts):
    script, expected = "", []
    for gap, text in parts:
        script += gap
        expected.append((script.count("\n") + 1, text))
        script += text + ";"
    assert split(script) == expected


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text(st.sampled_from("e';\"$-/*\\()\n a"), max_size=25))
def test_any_text_gives_statements_or_a_line(script):
    try:
        assert all(text.strip() for _, text in split(script))
    except InputError as error:
        assert 1 <= error.line <= script.count("\n") + 1


def test_the_rows_of_a_copy_and_backslash_commands_are_no_sql():
    script = "\\restrict abc\nCOPY t (a) FROM stdin;\nit's; \\N\n\\.\n\\c shop\nselect 1"
    assert split(script) == [
        (1, "\\restrict abc"),
        (2, "COPY t (a) FROM stdin", ["it's; \\N\n"]),
        (5, "\\c shop"),
        (6, "select 1"),
    ]


def test_a_migration_stops_at_its_way_back():
    assert split("-- +goose Up\ncreate table t ();\n-- +goose Down\ndrop table t;") == [
        (2, "create table t ()")
    ]


@pytest.mark.parametrize("rest", ["select 'open;\nselect 2;", "copy t from stdin;\n1\n2\n"])
def test_a_script_that_was_cut_short_says_where(rest):
    with pytest.raises(InputError, match="cut short") as refused:
        split("select 1;\n" + rest)
    assert refused.value.line == 2
