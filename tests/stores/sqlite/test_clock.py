import datetime
import sqlite3

import pytest

from cleanstage.stores.sqlite.clock import set_clock


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("date('now', '+1 day')", "2021-03-02"),
        ("datetime()", "2021-03-01 08:00:00"),
        ("current_timestamp", "2021-03-01 08:00:00"),
        ("strftime('%Y', 'NOW')", "2021"),
        ("date('1999-12-31', '+1 day')", "2000-01-01"),
    ],
)
def test_a_seed_sees_the_worlds_time(expression, value):
    database = sqlite3.connect(":memory:")
    set_clock(database, datetime.datetime.fromisoformat("2021-03-01T09:00:00+01:00"))
    assert database.execute(f"select {expression}").fetchone() == (value,)
    database.close()
