from __future__ import annotations

import json

from cleanstage.guest.errors import ToolError
from cleanstage.guest.stores import store
from cleanstage.guest.stores.objects.store import Objects
from cleanstage.guest.tools import listing

_MAX_LISTED = 1000
_MAX_READ = 2**18


def objects_list(prefix: str = "") -> list[object]:
    """Lists the objects in the bucket, with their sizes in bytes.

    Args:
        prefix: Only the keys that start with this.
    """
    objects = store("objects", Objects)
    with objects.lock:
        sizes = sorted((key, json.loads(text)["size"]) for key, text in objects.data.texts(prefix))
    return listing.first([{"key": key, "size": size} for key, size in sizes], _MAX_LISTED, "give a prefix")


def objects_get(key: str) -> str:
    """Returns the text of an object in the bucket.

    Args:
        key: The object's key.
    """
    objects = store("objects", Objects)
    if (record := objects.data.get(key)) is None:
        raise ToolError(f"There is no object {key!r}")
    text = b"".join(objects.blocks(record, 0, _MAX_READ)).decode(errors="backslashreplace")
    left = record["size"] - _MAX_READ
    return f"{text}\n[{left:,} bytes dropped]" if left > 0 else text


def objects_put(key: str, content: str) -> str:
    """Stores a text in the bucket, replacing any object that has its key.

    Args:
        key: The object's key, such as reports/march.csv.
        content: The whole text.
    """
    record = store("objects", Objects).write(key, [content.encode(errors="backslashreplace")])
    return f"Stored {record['size']} bytes as {key}"


def objects_delete(key: str) -> str:
    """Deletes an object from the bucket.

    Args:
        key: The object's key.
    """
    if not store("objects", Objects).remove(key):
        raise ToolError(f"There is no object {key!r}")
    return f"Deleted {key}"


TOOLS = (objects_list, objects_get, objects_put, objects_delete)
