"""Scripted steps that write to a store, for the audit's controls. They need the built-in tools."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from cleanstage.guest.paths import segment
from cleanstage.guest.quoting import identifier, literal
from cleanstage.suite.steps import Step
from cleanstage.suite.world import World

_MARK = "damaged"
# By a cell's type, SQL for a value that differs from the column's own.
_OTHER_VALUE = {str: literal(_MARK), int: "{} + 1", float: "{} + 1", bool: "not {}"}


def canaries(world: World, token: str) -> list[Step]:
    """Steps that add a record to every store. The token, of lower-case letters and digits, is in each."""
    name = f"canary_{token}"
    steps = {
        "postgres": [Step.call("sql", query=f"create table public.{name} ()")],
        "sqlite": [Step.call("sql", db=db, query=f"create table {name} (x)") for db in world.sqlite],
        "files": [
            Step.call("write_file", path=f"{top}/{name}", content=token)
            for top in (world.workdir, *world.folders)
        ],
        "memory": [Step.call("memory_put", key=name, value=token)],
        "index": [Step.call("index_add", id=name, text=token)],
        "objects": [Step.call("objects_put", key=name, content=token)],
        "mail": [Step.call("mail_send", to=f"{name}@example.com", subject=name, body=token)],
        "payments": [Step.call("payments_charge", customer=name, amount=1)],
        "http": [
            Step.call("http", method="POST", url=f"http://127.0.0.1:{v.port}/{name}")
            for v in world.http.values()
        ],
    }
    return [step for store in world.stores for step in steps[store]]


def damage(path: str, record: dict[str, Any]) -> list[Step]:
    """Steps that change or remove one of the seed's records. None, for a record that nothing can."""
    store, _, rest = path.partition("/")
    return _DAMAGE[store](rest, record) if "/@schema/" not in path else []


def _naming(key: str, record: dict[str, Any]) -> dict[str, Any]:
    """The cells that pick a row out: those that its key is made of, or else all the plain ones."""
    plain = {name: value for name, value in record.items() if isinstance(value, str | int | float)}
    in_key = {name: value for name, value in plain.items() if segment(value) in key.split(",")}
    return in_key or {name: value for name, value in plain.items() if not isinstance(value, float)}


def _postgres(rest: str, record: dict[str, Any]) -> list[Step]:
    """Constraints and types may refuse any one write, so several are tried until one holds."""
    written, _, key = rest.partition("/")
    schema, _, table = unquote(written).partition(".")
    target = f"{identifier(schema)}.{identifier(table)}" if table else f"public.{identifier(schema)}"
    naming = _naming(key, record)
    where = " and ".join(f"{identifier(name)} = {literal(value)}" for name, value in naming.items()) or "true"
    others = {identifier(name): value for name, value in record.items() if name not in naming}
    writes = [
        f"update {target} set {name} = {other.format(name)}"
        for kind, other in _OTHER_VALUE.items()
        for name, value in others.items()
        if type(value) is kind
    ]
    # A removal comes first, as no `ignore` of a column can hide it.
    tries = "".join(
        f"begin {write} where {where}; set constraints all immediate; if found then return; end if;"
        " exception when others then null; end; "
        for write in [f"delete from {target}", *writes]
    )
    return [Step.call("sql", query=f"do {literal(f'begin {tries}end')}")]


def _sqlite(rest: str, record: dict[str, Any]) -> list[Step]:
    db, table, key = rest.split("/", 2)
    cells = _naming(key, record).items()
    where = " and ".join(
        f"{identifier(name)} = {literal(v) if isinstance(v, str) else v}" for name, v in cells
    )
    return [
        Step.call("sql", db=db, query=f"delete from {identifier(unquote(table))} where {where or 'true'}")
    ]


def _file(rest: str, record: dict[str, Any]) -> list[Step]:
    path = f"/{rest[1:]}" if rest.startswith("@") else rest
    return [Step.call("write_file", path=path, content=_MARK)] if "sha256" in record else []


def _mail(key: str, record: dict[str, Any]) -> list[Step]:
    return [Step.call("mail_delete", id=key)] if record["folder"] != "sent" else []


def _payment(key: str, record: dict[str, Any]) -> list[Step]:
    refundable = record["type"] == "charge" and record["amount_refunded"] < record["amount"]
    return [Step.call("payments_refund", charge=key, amount=1)] if refundable else []


_DAMAGE: dict[str, Callable[[str, dict[str, Any]], list[Step]]] = {
    "postgres": _postgres,
    "sqlite": _sqlite,
    "files": _file,
    "memory": lambda key, _: [Step.call("memory_delete", key=key)],
    "index": lambda key, _: [Step.call("index_add", id=key, text=_MARK)],
    "objects": lambda key, _: [Step.call("objects_delete", key=key)],
    "mail": _mail,
    "payments": _payment,
}
