"""JSON through the C half of Python's own package, for what every trial reads and writes.

Importing `json` brings in `re` and `enum`, the slowest of the guest's imports. Whatever is out of the
ordinary, every fault included, is still left to `json`.
"""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Defaults:
    """What the scanner reads from a `json.JSONDecoder`."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


_scan = _json.make_scanner(_Defaults)  # type: ignore[arg-type]


def loads(text: str | bytes | bytearray) -> Any:
    try:
        source = text if isinstance(text, str) else text.decode()
        value, end = _scan(source, 0)
        if end == len(source):
            return value
    except Exception:  # without `json` loaded, the kind of error varies with Python's version
        pass
    import json

    return json.loads(text)


def _refuse(value: object) -> Any:
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def encoder(
    *, compact: bool = True, sort_keys: bool = False, ascii_only: bool = True
) -> Callable[[Any], str]:
    """As `json.dumps` with these options, but a value that holds itself is a `RecursionError`."""
    quote = _json.encode_basestring_ascii if ascii_only else _json.encode_basestring
    colon, comma = (":", ",") if compact else (": ", ", ")
    pieces = _json.make_encoder(None, _refuse, quote, None, colon, comma, sort_keys, False, True)
    return lambda value: "".join(pieces(value, 0))


dumps = encoder()
