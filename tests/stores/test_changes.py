import itertools

import pytest

from cleanstage.errors import CutShort
from cleanstage.guest import records
from cleanstage.stores import changes
from cleanstage.stores.changes import Change, Changes

LONG = "x" * 100


def test_an_ignored_column_hides_no_other():
    ignore, before = ["postgres/orders/*/at"], {"status": "paid", "at": 1}
    assert Change.between("postgres/orders/o1", before, before | {"at": 2}, ignore).ignored
    assert not Change.between("postgres/orders/o1", before, {"status": "void", "at": 2}, ignore).ignored
    assert not Change.between("postgres/orders/o1", None, before, ignore).ignored
    assert not Change.between("postgres/orders/o1", {"n": 1, "at": 1}, {"n": True, "at": 2}, ignore).ignored


def test_a_huge_diff_is_stored_in_part_and_read_in_full_every_time(monkeypatch):
    monkeypatch.setattr(changes, "MAX_STORED", 3)
    diff = Changes([f"memory/{n}", None, {"value": n}] for n in range(10))
    assert (len(diff.stored), len(diff)) == (3, 10)
    for _ in range(2):
        assert [change.after["value"] for change in diff] == list(range(10))


def test_an_endless_diff_is_cut_short_and_does_not_fill_the_hosts_disk(monkeypatch):
    monkeypatch.setattr(changes, "MAX_BYTES", 1000)
    diff = Changes([f"memory/{n}", None, {"value": n}] for n in itertools.count())
    # What was read can still fail a trial, but nothing may take it for the whole.
    assert any(change.path == "memory/2001" for change in diff.judged())
    with pytest.raises(CutShort, match="the changes take more than"):
        list(diff)


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        ({"a": 1}, {"a": 2}, 'v {"a": 1} → {"a": 2}'),
        ({"pad": LONG, "in": {"n": [1]}}, {"pad": LONG, "in": {"n": [2]}}, 'v.in {"n": [1]} → {"n": [2]}'),
        ({"pad": LONG}, {"pad": LONG, "a b": None}, 'v["a b"] absent → null'),
        ({"pad": LONG, "n": 1}, {"pad": LONG, "n": True}, "v.n 1 → true"),
        ([LONG, 1, 2], [LONG, 0, 1, 2], "v[1] absent → 0"),
        (LONG + "yes", LONG + "no", f'v "…{"x" * 26}yes" → "…{"x" * 26}no"'),
    ],
)
def test_a_change_deep_in_a_long_value_is_told_by_its_path(before, after, told):
    assert Change.between("memory/k", {"v": before}, {"v": after}).describe() == f"memory/k: {told}"


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        ({"id": 1}, {"id": 1, "note": None}, "note absent → null"),
        ({"id": 1, "note": None}, {"id": 1}, "note null → absent"),
        ({"id": 1, "note": "a"}, {"id": 1}, 'note "a" → absent'),
    ],
)
def test_a_column_that_came_or_went_is_told_from_a_null(before, after, told):
    assert Change.between("postgres/orders/1", before, after).describe() == f"postgres/orders/1: {told}"


@pytest.mark.parametrize("store", ["postgres", "sqlite/db"])
def test_a_column_that_is_ignored_in_every_table_hides_no_change_of_schema(store):
    def is_ignored(path, glob):
        return Change.between(f"{store}/{path}", {"type": "a"}, {"type": "b"}, [f"{store}/{glob}"]).ignored

    assert is_ignored("orders/1", "*/*/type")
    assert not is_ignored("@schema/mood", "*/*/type")
    assert is_ignored("@schema/mood", "@schema/*/type") and is_ignored("@schema/mood", "*")


def test_a_summary_knows_the_globs_that_name_only_some_of_its_rows():
    summary = Change.between("postgres/log/%", None, {"rows": 200_000, "digest": "0"})
    assert summary.rows == 200_000 and "200,000 rows" in summary.describe()
    assert summary.may_hide("postgres/log/7") and summary.may_hide("postgres/*/a*")
    assert not any(map(summary.may_hide, ["postgres/log", "postgres/log/*", "postgres/other/7"]))
    assert not Change.between("files/%", None, {"content": ""}).is_summary


def keyless(before, after):
    """The diff of a table without a key, as the guest sends it."""
    old, new = (
        dict(zip(dict(records.keyless("postgres/log/", map(records.as_text, rows))), rows, strict=True))
        for rows in (before, after)
    )
    return [[path, old.get(path), new.get(path)] for path in sorted(old.keys() ^ new.keys())]


@pytest.mark.parametrize("stored", [1, 100])
@pytest.mark.parametrize(
    ("after", "judged"),
    [
        ([("é", 3), ("é", 3), ("b", 4)], []),
        ([("é", 3), ("é", 3), ("é", 3), ("b", 2)], [("added", "é")]),
        ([("é", 3), ("b", 2)], [("removed", "é")]),
        ([("é", 1), ("é", 1), ("c", 3)], [("added", "c"), ("removed", "b")]),
    ],
)
def test_a_keyless_row_in_which_only_an_ignored_column_moved_is_not_judged(
    monkeypatch, stored, after, judged
):
    monkeypatch.setattr(changes, "MAX_STORED", stored)
    rows = keyless(
        *(
            [{"event": event, "at": at} for event, at in side]
            for side in ([("é", 1), ("é", 1), ("b", 2)], after)
        )
    )
    diff = Changes(rows, ["postgres/log/*/at"])
    assert sorted((one.kind, (one.before or one.after)["event"]) for one in diff.judged()) == judged
    assert list(diff)[:stored] == diff.stored and len(diff) == len(rows)
    assert len(list(Changes(rows, ["postgres/other/*/at"]).judged())) == len(rows)


def test_a_row_that_comes_back_under_another_key_is_judged_though_its_key_is_ignored():
    one, other = "a" * 16, "b" * 16
    rows = [[f"postgres/t/{one}", {"id": one}, None], [f"postgres/t/{other}", None, {"id": other}]]
    assert len(list(Changes(rows, ["postgres/t/*/id"]).judged())) == 2
