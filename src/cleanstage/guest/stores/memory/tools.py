from __future__ import annotations

import json

from cleanstage.guest import records
from cleanstage.guest.errors import ToolError
from cleanstage.guest.stores import Layers, Mapping, store

_MAX_FOUND = 50


def _memory() -> Layers:
    return store("memory", Mapping).data


def memory_get(key: str) -> object:
    """Returns what long-term memory holds under a key, or null.

    Args:
        key: The exact key.
    """
    return _memory().get(key, {}).get("value")


def memory_put(key: str, value: object) -> str:
    """Keeps a value in long-term memory, replacing what the key held.

    Args:
        key: The key to keep it under.
        value: A text, or any JSON value.
    """
    if not key or len(key) + len(records.as_text(value)) > records.MAX_VALUE:
        raise ToolError(f"An entry needs a key, and holds at most {records.MAX_VALUE:,} characters")
    _memory()[key] = {"value": value}
    return f"Kept {key}"


def memory_search(query: str) -> list[object]:
    """Finds entries of long-term memory whose key or value holds words of the query, best first.

    Args:
        query: Words to look for. An empty query lists the entries.
    """
    words = query.casefold().split()
    scored = []
    for key, record in _memory().items():
        text = f"{key} {json.dumps(record['value'], ensure_ascii=False)}".casefold()
        if (hits := sum(word in text for word in words)) or not words:
            scored.append((-hits, key))
    return [{"key": key, **_memory()[key]} for _, key in sorted(scored)[:_MAX_FOUND]]


def memory_delete(key: str) -> str:
    """Removes an entry from long-term memory.

    Args:
        key: The exact key.
    """
    if _memory().pop(key, None) is None:
        raise ToolError(f"Memory holds no key {key!r}")
    return f"Removed {key}"


TOOLS = (memory_get, memory_put, memory_search, memory_delete)
