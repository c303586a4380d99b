"""The benchmark's database as tables, and what a list of actions changes in them."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cleanstage.guest import quoting
from cleanstage.guest.errors import ToolError
from cleanstage.interop.tau2 import tools
from cleanstage.interop.tau2.source import Action

SCHEMA = Path(__file__).with_name("schema.sql")
TOOLS = {
    name: function
    for name, function in vars(tools).items()
    if getattr(function, "__module__", None) == tools.__name__ and not name.startswith("_")
}
_JSON_COLUMNS = ("options", "items", "item_ids", "tracking_id", "tracking_ids")

Tables = dict[str, list[list[Any]]]


def tables_of(database: dict[str, Any]) -> Tables:
    """The rows of each table of schema.sql, with parents before their children."""
    tables: Tables = defaultdict(list)

    def add_each(table: str, parent: str, entries: Iterable[dict[str, Any]], *fields: str) -> None:
        tables[table] += [[parent, n, *(entry[f] for f in fields)] for n, entry in enumerate(entries, 1)]

    address = tools.ADDRESS.split(", ")
    for key, product in database["products"].items():
        tables["products"].append([key, product["name"]])
        for n, (item_id, item) in enumerate(product["variants"].items(), 1):
            tables["variants"].append([item_id, key, n, item["options"], item["available"], item["price"]])
    for key, user in database["users"].items():
        tables["users"].append([key, user["name"]["first_name"], user["name"]["last_name"], user["email"]])
        tables["user_addresses"].append([key, *(user["address"][part] for part in address)])
        for n, (method_id, method) in enumerate(user["payment_methods"].items(), 1):
            details = map(method.get, ("source", "brand", "last_four", "balance"))
            tables["payment_methods"].append([method_id, key, n, *details])
    for key, order in database["orders"].items():
        position = database["users"][order["user_id"]]["orders"].index(key) + 1
        tables["orders"].append(
            [key, order["user_id"], position, order["status"], order.get("cancel_reason")]
        )
        tables["order_addresses"].append([key, *(order["address"][part] for part in address)])
        add_each("order_items", key, order["items"], "item_id", "price")
        add_each("fulfillments", key, order["fulfillments"], "tracking_id", "item_ids")
        add_each(
            "transactions", key, order["payment_history"], "transaction_type", "amount", "payment_method_id"
        )
    return {table: rows for table, rows in tables.items() if rows}


def literal(value: Any) -> str:
    """The value in PostgreSQL's SQL."""
    if isinstance(value, list):
        return f"array[{', '.join(map(literal, value))}]::text[]"
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return quoting.literal(value) if isinstance(value, str) else json.dumps(value)


def seed_script(tables: Tables) -> str:
    return "\n".join(
        f"insert into {table} values\n"
        + ",\n".join(f"({', '.join(map(literal, row))})" for row in rows)
        + ";\n"
        for table, rows in tables.items()
    )


@dataclass(frozen=True)
class ChangedRow:
    table: str
    key: dict[str, Any]
    values: dict[str, Any]
    """The other columns, as they end."""


@dataclass(frozen=True)
class Outcome:
    rows: list[ChangedRow]
    errors: dict[int, str]
    """What each action that failed said, by its number from 1."""


class Shop:
    """The tables in SQLite, behind the interface that the tools expect of PostgreSQL. It needs no Docker."""

    def __init__(self, tables: Tables) -> None:
        self._database = sqlite3.connect(":memory:", isolation_level=None)
        self._database.executescript(SCHEMA.read_text("utf-8") + "pragma foreign_keys = on;")
        for table, rows in tables.items():
            marks = ", ".join("?" * len(rows[0]))
            self._database.executemany(f"insert into {table} values ({marks})", map(_encoded, rows))
        self._database.execute("create temp table touched (name text, row integer, unique (name, row))")
        self._keys: dict[str, list[str]] = {}
        for (table,) in self._database.execute(
            "select name from sqlite_master where type = 'table'"
        ).fetchall():
            columns = self._database.execute(
                "select name from pragma_table_info(?) where pk order by pk", [table]
            )
            self._keys[table] = [name for (name,) in columns]
            # The tools delete nothing.
            for event in ("insert", "update"):
                self._database.execute(
                    f"create temp trigger {table}_{event} after {event} on {table} "
                    f"begin insert or ignore into touched values ('{table}', new.rowid); end"
                )

    def close(self) -> None:
        self._database.close()

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> SimpleNamespace:
        cursor = self._database.execute(sql.replace("%s", "?"), _encoded(parameters))
        names = [column[0] for column in cursor.description or ()]
        rows = [
            {name: _decoded(name, value) for name, value in zip(names, row, strict=True)} for row in cursor
        ]
        return SimpleNamespace(dicts=lambda: rows)

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Calls one tool in a transaction of its own, as a trial does."""
        stores = {"stores": SimpleNamespace(postgres=self)} if "stores" in TOOLS[name].__annotations__ else {}
        self._database.execute("savepoint call")
        try:
            return TOOLS[name](**stores, **arguments)
        except Exception:
            self._database.execute("rollback to call")
            raise
        finally:
            self._database.execute("release call")

    def replay(self, actions: list[Action]) -> Outcome:
        """What the actions would change. Like the benchmark, it goes on after an action that fails."""
        errors = {}
        self._database.execute("begin")
        try:
            for number, action in enumerate(actions, 1):
                try:
                    self.call(action.name, action.arguments)
                except ToolError as error:
                    errors[number] = str(error)
            touched = self._database.execute("select name, row from touched order by rowid").fetchall()
            after = [self._row(*place) for place in touched]
        finally:
            self._database.execute("rollback")
        changed = []
        for (table, rowid), row in zip(touched, after, strict=True):
            if row != self._row(table, rowid):
                changed.append(ChangedRow(table, {name: row.pop(name) for name in self._keys[table]}, row))
        return Outcome(changed, errors)

    def _row(self, table: str, rowid: int) -> dict[str, Any]:
        return next(iter(self.execute(f"select * from {table} where rowid = %s", [rowid]).dicts()), {})


def _encoded(values: Sequence[Any]) -> list[Any]:
    return [json.dumps(value) if isinstance(value, dict | list) else value for value in values]


def _decoded(column: str, value: Any) -> Any:
    if value is not None and column.endswith(_JSON_COLUMNS):
        return json.loads(value)
    return bool(value) if column == "available" else value
