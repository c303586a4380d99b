"""The stores that the guest holds in its own memory, run in this process."""

import pytest

from cleanstage.guest import layout, records, stores
from cleanstage.guest.state import state
from cleanstage.guest.stores.memory.tools import memory_put, memory_search
from cleanstage.guest.stores.objects import store as objects
from cleanstage.guest.stores.objects.tools import objects_list, objects_put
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


def test_a_memory_search_ranks_by_the_words_found_in_key_and_value(memory, monkeypatch):
    monkeypatch.setattr(state, "stores", {"memory": memory})
    memory_put("drink", "Green tea")
    memory_put("tea time", {"at": "five"})
    assert memory_search("TEA five") == [
        {"key": "tea time", "value": {"at": "five"}},
        {"key": "drink", "value": "Green tea"},
    ]
    assert [found["key"] for found in memory_search("")] == ["drink", "seeded", "tea time"]
    assert memory_search("coffee") == []


def test_objects_are_listed_in_order_with_their_sizes(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "_MAX_WRITTEN", 2**20)
    monkeypatch.setattr(objects, "_FOLDER", str(tmp_path))
    monkeypatch.setattr(state, "stores", {"objects": (bucket := objects.Objects("objects", {}))})
    bucket.data.sealed = False
    for key in ("a/long", "a/b", "c"):
        objects_put(key, key)
    assert objects_list("a/") == [{"key": "a/b", "size": 3}, {"key": "a/long", "size": 6}]
