"""The stores that the guest holds in its own memory, run in this process."""

import pytest

from cleanstage.guest import layout, records, stores
from cleanstage.guest.tools import listing


@pytest.fixture
def memory(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "ARCHIVE", str(tmp_path / "archive"))
    monkeypatch.setattr(records, "_archive", None)
    monkeypatch.setattr(stores, "_MAX_WRITTEN", 200)
    records.write_archive([("memory/seeded", '{"value":1}')])
    return stores.Mapping("memory", {})


def test_a_full_store_refuses_a_write_and_a_removal_makes_room(memory):
    large = {"value": "x" * 100}
    memory.data["a"] = large
    with pytest.raises(stores.Full):
        memory.data["b"] = large
    del memory.data["a"], memory.data["seeded"]
    memory.data["b"] = large
    assert [path for path, _, _ in memory.changes()] == ["memory/seeded", "memory/b"]


def test_keys_count_towards_the_limit(memory):
    with pytest.raises(stores.Full):
        memory.data["k" * 200] = {}


def test_a_long_listing_says_how_much_is_left_out():
    assert listing.first("ab", 2, "ask") == ["a", "b"]
    assert listing.first("abcde", 2, "ask") == ["a", "b", "[3 more: ask]"]
