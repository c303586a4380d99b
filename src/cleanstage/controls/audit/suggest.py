"""The line of a suite that would tell a wrong end state from the reference's."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from cleanstage.controls.audit.baseline import Baseline
from cleanstage.controls.states import judged
from cleanstage.guest.quoting import identifier_to_show, literal
from cleanstage.stores.changes import Change

_SAME = {"same_as_reference": True}
_LONGEST_VALUE = 200


def suggest(baseline: Baseline, difference: Sequence[Change]) -> str:
    """`difference` leads from the reference's end state to the wrong one."""
    intended = {change.path for record in baseline.solutions for change in judged(record)}
    if not difference:
        return f"Add the check: {flow(_SAME)}"
    if any(
        change.path not in intended and not baseline.states.has_random_key(change.path)
        for change in difference
    ):
        return f"Allow only what the reference changes: {may_change_line(baseline)}"
    # Under generated keys a wrong row shows as one removed and one added. The first has the right values.
    change = next((change for change in difference if change.before), difference[0])
    return f"Add the check: {flow(_check(baseline, change))}"


def may_change_line(baseline: Baseline) -> str:
    paths = [change.path for record in baseline.solutions for change in judged(record)]
    globs = [
        f"{path.rpartition('/')[0]}/*" if baseline.states.has_random_key(path) else path for path in paths
    ]
    return f"may_change: {flow(list(dict.fromkeys(globs)))}"


def flow(value: Any) -> str:
    """One line of YAML."""
    if isinstance(value, dict) and all(map(str.isidentifier, value)):
        return "{" + ", ".join(f"{key}: {flow(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _check(baseline: Baseline, change: Change) -> dict[str, Any]:
    store, _, name = change.path.partition("/")
    right, wrong = (baseline.states.stable(change.path, fields) for fields in (change.before, change.after))
    assert baseline.reference
    intended = [other.path for other in judged(baseline.reference)]
    # A record that the reference leaves alone is the seed's, and so has no generated key.
    if baseline.states.has_random_key(change.path) and (right is None or change.path in intended):
        parent = change.path.rpartition("/")[0]
        count = sum(path.startswith(f"{parent}/") for path in intended)
        return {"changed": f"{parent}/*", "count": count} | ({"contains": {"after": right}} if right else {})
    if store in ("files", "memory"):
        subject = {"file" if store == "files" else "memory": name}
        if right is None or wrong is None:
            return subject | {"exists": right is not None}
        value = right.get("content" if store == "files" else "value")
        if value is not None and len(str(value)) <= _LONGEST_VALUE:
            return subject | {"equals": value}
    elif store in ("postgres", "sqlite") and (check := _row_check(change, right, wrong)):
        return check
    return _SAME


def _row_check(
    change: Change, right: dict[str, Any] | None, wrong: dict[str, Any] | None
) -> dict[str, Any] | None:
    _, *database, table, key = change.path.split("/")
    row = change.before or change.after or {}
    conditions: dict[str, str] = {}
    for part in map(unquote, key.split(",")):
        # A path holds a key's values but not its columns, which a table most often lists first.
        column = next((c for c, value in row.items() if str(value) == part and c not in conditions), None)
        if column is None or table.startswith("@"):
            return None
        conditions[column] = f"{identifier_to_show(column)} = {literal(part)}"
    names = [unquote(table)] if database else unquote(table).split(".", 1)
    rows = f"from {'.'.join(map(identifier_to_show, names))} where {' and '.join(conditions.values())}"
    db = {"db": database[0]} if database else {}
    if right is None or wrong is None:
        return {"sql": f"select count(*) {rows}", **db, "equals": int(right is not None)}
    column = next((name for name in right if right[name] != wrong.get(name)), None)
    if column is None or len(str(right[column])) > _LONGEST_VALUE:
        return None
    return {"sql": f"select {identifier_to_show(column)} {rows}", **db, "equals": right[column]}
