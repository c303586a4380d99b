from __future__ import annotations

from cleanstage.guest.errors import ToolError
from cleanstage.guest.stores import store
from cleanstage.guest.stores.index.store import Index, terms

_PAGE = 20_000
_EXCERPT = 400
_MAX_FOUND = 50


def index_search(query: str, limit: int = 5) -> list[object]:
    """Searches the documents, best match first. Read one whole with index_read.

    Args:
        query: Words to look for.
        limit: How many documents to return at most.
    """
    index = store("index", Index)
    with index.lock:
        found = [(key, index.data[key]) for key in index.search(query, max(1, min(limit, _MAX_FOUND)))]
    return [
        {"id": key, "title": record["title"], "excerpt": _excerpt(record["text"], terms(query))}
        for key, record in found
    ]


def _excerpt(text: str, words: list[str]) -> str:
    """The stretch that holds most of the words. The first five letters stand in for a word's stem."""
    stems = {word[:5] for word in words}
    start = max(
        range(0, max(1, len(text) - _EXCERPT // 2), _EXCERPT // 2),
        key=lambda at: sum(len(stem) for stem in stems if stem in text[at : at + _EXCERPT].lower()),
    )
    return "…" * bool(start) + text[start : start + _EXCERPT] + "…" * (start + _EXCERPT < len(text))


def index_read(id: str, offset: int = 0) -> dict[str, object]:
    """Returns a document. A long one comes in pages, and says the offset of the next.

    Args:
        id: As index_search gave it.
        offset: The character to start at.
    """
    if (record := store("index", Index).data.get(id)) is None:
        raise ToolError(f"There is no document {id!r}")
    start = max(0, offset)
    more = {"next_offset": start + _PAGE} if start + _PAGE < len(record["text"]) else {}
    return {"id": id} | record | {"text": record["text"][start : start + _PAGE]} | more


def index_add(id: str, text: str, title: str | None = None) -> str:
    """Adds a document to the index, replacing any that has its id.

    Args:
        id: A name for it, such as notes/refunds.md.
        text: Its whole text.
        title: By default the title that it had, or else its id.
    """
    if not id.strip("/"):
        raise ToolError("A document needs an id")
    index = store("index", Index)
    with index.lock:
        old = index.data.get(id, {})
        index.data[id] = old | {"title": title or old.get("title", id), "text": text}
    return f"{'Replaced' if old else 'Added'} {id}"


def index_remove(id: str) -> str:
    """Removes a document from the index.

    Args:
        id: The document's id.
    """
    index = store("index", Index)
    with index.lock:
        if index.data.pop(id, None) is None:
            raise ToolError(f"There is no document {id!r}")
    return f"Removed {id}"


TOOLS = (index_search, index_read, index_add, index_remove)
