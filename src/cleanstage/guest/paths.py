"""How a record's path spells names and keys."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


def segment(name: object) -> str:
    text = str(name).lower() if isinstance(name, bool) else str(name)
    return text.replace("%", "%25").replace("/", "%2F").replace(",", "%2C")


def row_key(values: Iterable[object]) -> str:
    return ",".join(map(segment, values))


def readable(text: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8, and lone surrogates."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace").decode()
