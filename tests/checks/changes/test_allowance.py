"""What a task without `may_change` allows, and what `ignore` may hide from a `changed` check."""

import json
from types import SimpleNamespace

import pytest

from cleanstage.checks.changes.allowance import derive, may_change, written
from cleanstage.checks.changes.changed import ChangedCheck
from cleanstage.errors import CutShort
from cleanstage.guest.records import SUMMARY, as_text, digest_name
from cleanstage.stores.changes import Change, Changes
from tests.support.shop import TASK, run_suite, sql, write_suite


def add(path, /, **fields):
    return Change.between(path, None, fields or {"n": 1})


def edit(path):
    return Change.between(path, {"n": 1}, {"n": 2})


def remove(path):
    return Change.between(path, {"n": 1}, None)


REFERENCE = [
    edit("postgres/loans/7"),
    remove("sqlite/desk/holds/3"),
    add("postgres/fines/5b1e"),
    add("mail/4"),
    add("payments/re_1"),
    add("objects/2031/a/receipt.txt"),
    add("http/crm/1", method="POST", path="/leads/7", route=1),
    add("http/weather/1", method="GET"),
    add("postgres/@schema/archive", kind=["table"], columns=["id integer"]),
    add("sqlite/desk/@schema/by_day", kind="index"),
    edit("files/notes/todo.txt"),
    Change.between("postgres/members/2", {"seen": 1}, {"seen": 2}, ["postgres/members/*/seen"]),
]
RIGHT = [
    edit("postgres/loans/7"),
    remove("postgres/loans/7"),
    edit("sqlite/desk/holds/3"),
    add("postgres/fines/90aa"),
    add("mail/9"),
    add("payments/re_2"),
    add("objects/2031/b/receipt.txt"),
    add("http/crm/3", method="PUT", path="/leads/7/", route=2),
    add("http/crm/4", method="POST", path="/lead/7", route=None),
    add("http/maps/1", method="GET"),
    add("postgres/@schema/archive", kind=["table, unlogged"]),
    add("postgres/@schema/archive_id_seq", kind=["sequence"]),
    add("sqlite/desk/@schema/holds_day", kind="index"),
    remove("files/notes/todo.txt"),
    add("files/scratch/plan.md"),
]
WRONG = [
    edit("postgres/loans/70"),
    remove("postgres/loans/8"),
    add("postgres/loans/9"),
    edit("postgres/fines/1"),
    add("sqlite/desk/fines/1"),
    remove("mail/1"),
    add("payments/ch_5"),
    edit("objects/2031/a/old.txt"),
    add("http/weather/2", method="DELETE"),
    add("http/crm/2", method="DELETE", path="/leads/7", route=3),
    add("http/crm/3", method="POST", path="/leads/8", route=1),
    add("http/crm/4", method="DELETE", path="/leads", route=None),
    add("memory/note"),
    edit("postgres/@schema/loans"),
    add("postgres/@schema/backdoor", function=["create function …"]),
    add("sqlite/desk/@schema/wipe,trigger", kind="trigger"),
    edit("files/notes/other.txt"),
    remove("postgres/members/2"),
]


def named(change):
    return f"{change.kind} {change.path}"


@pytest.mark.parametrize("change", RIGHT + REFERENCE[:-1], ids=named)
def test_a_right_agent_may_do_as_the_reference_does_under_other_keys(change):
    assert derive(REFERENCE, "reference").allows(change)


@pytest.mark.parametrize("change", WRONG, ids=named)
def test_any_other_change_fails_and_the_suggested_line_allows_it(change):
    result = may_change(derive(REFERENCE, "reference"), [change], [])
    assert not result.passed
    assert change.path in result.detail
    assert "derived from what the reference changes" in result.detail
    line = written(json.loads(result.detail.rpartition("may_change: ")[2]))
    assert all(map(line.allows, [change, *REFERENCE[:-1]]))
    assert not line.allows(remove("postgres/books/1"))


def test_a_new_column_gives_no_leave_to_edit_or_delete_the_tables_rows():
    path, row = "postgres/books/1", {"id": 1, "title": "Emma"}
    allowance = derive([Change.between(path, row, row | {"shelf": None})], "reference")
    assert allowance.allows(Change.between(path, row, row | {"shelf": "A"}))
    assert not allowance.allows(Change.between(path, row, row | {"shelf": None, "title": ""}))
    assert not allowance.allows(Change.between(path, row, None))


def test_only_a_column_that_the_reference_drops_may_be_dropped():
    path, row = "postgres/books/1", {"id": 1, "title": "Emma", "yr": 1815}
    allowance = derive([Change.between(path, row, {"id": 1, "title": "Emma", "year": 1815})], "reference")
    assert allowance.allows(Change.between(path, row, {"id": 1, "title": "Emma", "year": 1815}))
    assert not allowance.allows(Change.between(path, row, {"id": 1, "year": 1815}))


def test_a_new_column_gives_no_leave_to_edit_or_delete_rows_without_a_key():
    def path(row):
        return f"sqlite/desk/visits/{digest_name(as_text(row))}"

    def becomes(*rows):
        gone = [Change.between(path(row), row, None) for row in (ann, bo, cy)]
        return gone + [Change.between(path(row), None, row) for row in rows]

    def passes(*rows):
        return may_change(allowance, becomes(*rows), []).passed

    ann, bo, cy = ({"who": who, "hours": 2} for who in ("ann", "bo", "cy"))
    new = {"desk": None}
    allowance = derive(becomes(ann | new, bo | new), "reference")
    assert passes(ann | new, bo | new)
    assert passes(ann | {"desk": 4}, bo | new, cy | new)
    assert not passes(ann | new)
    assert not passes(ann | new, bo | new | {"hours": 0})
    assert not passes({"who": "ann"} | new, {"who": "bo"} | new)


def test_without_a_reference_only_files_may_be_added():
    allowance = derive([], "transcript")
    assert allowance.allows(add("files/answer.txt"))
    assert not any(map(allowance.allows, [edit("files/a.txt"), add("memory/a"), add("postgres/t/1")]))


def test_a_failure_stays_short_however_much_was_changed():
    wreck = [remove(f"postgres/books/{n}") for n in range(5000)]
    wreck += [remove(f"files/{n}/a.txt") for n in range(5000)]
    detail = may_change(derive([], "transcript"), wreck, []).detail
    assert len(detail) < 3000
    assert all(map(written(json.loads(detail.rpartition("may_change: ")[2])).allows, wreck))


def test_rows_too_many_to_list_are_counted_and_never_guessed_at():
    flood = add(f"postgres/log/{SUMMARY}", rows=900_000)
    assert may_change(written(["postgres/log"]), [flood], []).passed
    assert may_change(derive([add("postgres/log/1")], "reference"), [flood], []).passed
    assert may_change(written([]), [flood], []).detail.startswith("900,000 changes")
    with pytest.raises(CutShort):
        may_change(written(["postgres/log/a*"]), [flood], [])
    assert not may_change(written(["postgres/log/a*"]), [flood, remove("mail/1")], []).passed

    context = SimpleNamespace(changes=[flood], ignore=[])
    assert len(ChangedCheck(changed="postgres/log", count=0).subject(context)) == 900_000
    for check in (
        ChangedCheck(changed="postgres/log/7", count=0),
        ChangedCheck(changed="postgres", not_contains="x"),
    ):
        with pytest.raises(CutShort):
            check.subject(context)


def test_a_star_allows_everything_and_an_empty_list_nothing():
    assert written(["*"]) is None
    assert not written([]).allows(add("files/a"))


ROWS = [
    ("http/crm/1", None, {"method": "POST"}),
    ("postgres/log/1", None, {"note": "x"}),
    ("postgres/loans/7", {"seen": 1, "due": 1}, {"seen": 2, "due": 1}),
    ("postgres/loans/8", {"seen": 1, "due": 1}, {"seen": 1, "due": 2}),
]


@pytest.mark.parametrize(
    ("glob", "ignore", "seen"),
    [
        ("http/crm", ["http/crm"], ["http/crm/1"]),
        ("http/crm", ["http/crm/*"], ["http/crm/1"]),
        ("http/crm/*", ["http"], ["http/crm/1"]),
        ("http", ["http/crm"], ["http/crm/1"]),
        ("postgres/log/1", ["postgres/l*"], ["postgres/log/1"]),
        ("postgres", ["postgres/log", "postgres/loans/*/seen"], ["postgres/loans/8"]),
        ("postgres/loans", ["postgres/loans/*/seen"], ["postgres/loans/8"]),
        ("postgres/loans/*/seen", ["postgres/loans/*/seen"], ["postgres/loans/7"]),
        ("postgres/loans/*/due", [], ["postgres/loans/8"]),
    ],
)
def test_ignore_narrows_a_changed_check_but_never_blinds_it(glob, ignore, seen):
    context = SimpleNamespace(changes=Changes(ROWS, ignore), ignore=ignore, store_parts={"http": ["crm"]})
    assert ChangedCheck(changed=glob, count=0).subject(context) == seen


LOANS = {"kind": ["table"], "columns": ["id integer", "fee integer"], "constraints": ["a CHECK", "b UNIQUE"]}


def altered(**fields):
    return Change.between("postgres/@schema/loans", LOANS, LOANS | fields)


@pytest.mark.parametrize(
    ("change", "allowed"),
    [
        (altered(columns=[*LOANS["columns"], "due date not null"], indexes=["on due"]), True),
        (altered(columns=["id integer", "fee integer not null"], constraints=["b UNIQUE", "c CHECK"]), True),
        (altered(constraints=[]), False),
        (altered(constraints=["b UNIQUE NOT VALID"]), False),
        (altered(columns=["id integer", "fee text"]), False),
        (altered(grants=["=r/agent"]), False),
        (altered(triggers=["wipe"]), False),
        (altered(kind=["table, unlogged"]), False),
        (Change.between("postgres/@schema/loans", LOANS, None), False),
    ],
)
def test_a_reference_that_alters_a_table_does_not_open_its_whole_definition(change, allowed):
    solutions = [altered(columns=[*LOANS["columns"], "due date"]), altered(constraints=["b UNIQUE"])]
    allowance = derive(solutions, "reference")
    assert all(map(allowance.allows, solutions))
    assert allowance.allows(change) is allowed


@pytest.mark.docker
def test_a_new_column_may_come_with_a_rule_but_cost_the_table_none():
    add_column = "alter table orders add column due date"
    scripts = {
        "right": f"{add_column} check (due > '2000-01-01'); create index on orders (due)",
        "wrong": f"{add_column}; alter table orders alter column status drop not null",
    }
    task = TASK | {
        "reference": [sql(add_column)],
        "checks": [{"sql": "select due from orders", "exists": True}],
    }
    task.pop("may_change", None)
    agents = {name: {"script": [sql(script)]} for name, script in scripts.items()}
    right, wrong = run_suite(write_suite(tasks=[task], agents=agents), list(agents))
    assert (right.status, wrong.status) == ("pass", "fail"), (right.checks, wrong.checks)
    assert [check.name for check in wrong.checks if not check.passed] == ["may_change"]
