import sqlite3
from contextlib import closing

import pytest

from cleanstage.guest.quoting import identifier, identifier_to_show, literal


@pytest.mark.parametrize("name", ["total_2", "Total", "limit", "index", "2nd", 'a "b"', "größe"])
def test_any_name_and_text_read_back_and_only_a_plain_name_is_shown_bare(name):
    with closing(sqlite3.connect(":memory:")) as database:
        text = f"{name}'s"
        database.execute(f"create table t as select {literal(text)} as {identifier(name)}")
        assert database.execute(f"select {identifier_to_show(name)} from t").fetchall() == [(text,)]
    assert (identifier_to_show(name) == name) == (name == "total_2")
