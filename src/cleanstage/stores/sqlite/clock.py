"""Gives SQLite the world's time while a seed runs, which is on the host and beyond libfaketime."""

import datetime
import functools
import sqlite3
from typing import Any

# Each function that reads the clock, with how many arguments come before its time value.
_FUNCTIONS = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1}
_KEYWORDS = {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}


def set_clock(database: sqlite3.Connection, now: datetime.datetime) -> None:
    """Makes `'now'`, `current_timestamp` and their like mean this moment."""
    moment = now.astimezone(datetime.UTC).strftime("%Y-%m-%d %H:%M:%S.%fZ")

    def call(name: str, *given: Any) -> Any:
        arguments = list(given)
        place = _FUNCTIONS[name]
        if len(arguments) == place:
            arguments.append(moment)
        elif len(arguments) > place and str(arguments[place]).lower() == "now":
            arguments[place] = moment
        marks = ", ".join("?" * len(arguments))
        return _unchanged_sqlite().execute(f"select {name}({marks})", arguments).fetchone()[0]

    for name in _FUNCTIONS:
        # Indexes and generated columns accept only deterministic functions.
        database.create_function(name, -1, functools.partial(call, name), deterministic=True)
    for keyword, name in _KEYWORDS.items():
        database.create_function(keyword, 0, functools.partial(call, name))


@functools.cache
def _unchanged_sqlite() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0)
