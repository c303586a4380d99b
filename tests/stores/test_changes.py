import itertools

import pytest

from cleanstage.errors import CutShort
from cleanstage.guest import records
from cleanstage.stores import changes
from cleanstage.stores.changes import Change, Changes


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
    with pytest.raises(CutShort, match="the changes take more than"):
        Changes([f"memory/{n}", None, {"value": n}] for n in itertools.count())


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
