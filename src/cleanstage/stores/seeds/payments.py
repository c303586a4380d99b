"""Reads the charges and refunds that the payment service starts with."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.stores.seeds.cells import Cells
from cleanstage.suite.tables import fold, read_table

_COLUMNS = ("id", "amount", "currency", "customer", "description", "charge", "reason")


def read(seeds: list[Path]) -> dict[str, dict[str, Any]]:
    """A row that names a `charge` is a refund of it. Other columns are kept as `metadata`."""
    records: dict[str, dict[str, Any]] = {}
    for path in seeds:
        for line, row, metadata in _rows(path):
            try:
                _add(records, row, metadata)
            except ValueError as error:
                raise InputError(error.args[0], file=path, line=line, mend=error.args[1]) from None
    return records


def _rows(path: Path) -> Iterator[tuple[int, dict[str, Any], dict[str, Any]]]:
    table = read_table(path, _COLUMNS)
    if table.columns and not {"id", "amount"} <= set(map(fold, table.columns)):
        mend = f"Name the columns from: {', '.join(_COLUMNS)}."
        raise InputError("a payment needs an id and an amount", file=path, line=table.header_line, mend=mend)
    cells = Cells(table, {name: "number" if fold(name) == "amount" else "text" for name in table.columns})
    for (line, values), (_, written) in zip(cells.rows(), table.records(), strict=True):
        row = {fold(name): value for name, value in zip(table.columns, values, strict=True)}
        extra = {
            name: value for name, value in written.items() if fold(name) not in _COLUMNS and value is not None
        }
        given = extra.pop("metadata") if isinstance(extra.get("metadata"), dict) else {}
        yield line, row, extra | given


def _add(records: dict[str, dict[str, Any]], row: dict[str, Any], metadata: dict[str, Any]) -> None:
    key, amount = (row["id"] or "").strip(), row["amount"]
    if not re.fullmatch(r"[\w.-]+", key) or key in records:
        raise ValueError(f"the id {key!r} is taken, or is no id", "Give each payment its own, such as ch_1.")
    # 20.00 is whole, but was hardly meant as twenty cents.
    if not re.fullmatch(r"[1-9]\d*", str(amount)):
        raise ValueError(f"the amount {amount} is no count of cents", "Write 19.99 as 1999.")
    amount = int(amount)
    if not row.get("charge"):
        records[key] = {
            "type": "charge",
            "amount": amount,
            "currency": (row.get("currency") or "usd").strip().lower(),
            "customer": row.get("customer"),
            "description": row.get("description"),
            "captured": True,
            "amount_refunded": 0,
            "metadata": metadata,
        }
        return
    charge = records.get(row["charge"], {})
    if charge.get("type") != "charge":
        raise ValueError(f"there is no charge {row['charge']}", "Put a charge above its refunds.")
    charge["amount_refunded"] += amount
    if charge["amount_refunded"] > charge["amount"]:
        raise ValueError(f"the refunds of {row['charge']} exceed it", "Lower the amount.")
    records[key] = {
        "type": "refund",
        "amount": amount,
        "currency": charge["currency"],
        "charge": row["charge"],
        "reason": row.get("reason"),
        "metadata": metadata,
    }
