"""JSON through the C half of Python's own package, for what every trial reads and writes.

Importing `json` brings in `re` and `enum`, the slowest of the guest's imports: see
`benchmarks/guest_json.py`. The C half is private, and changes between versions of Python. So it is
tried on a sample first, and where that fails, `json` does all the work. It also gets whatever is out
of the ordinary, every fault included.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SAMPLE = {"b": [1, 2.5, None, True], "a": "\u00e9\n"}
_SAMPLE_TEXT = '{"a":"\\u00e9\\n","b":[1,2.5,null,true]}'


class _Defaults:
    """What the scanner reads from a `json.JSONDecoder`."""

    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_float = parse_constant = float
    parse_int = int


def _refuse(value: object) -> Any:
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def _c_encoder(comma: str, colon: str, sort_keys: bool, ascii_only: bool) -> Callable[[Any], str]:
    import _json

    quote = _json.encode_basestring_ascii if ascii_only else _json.encode_basestring
    pieces = _json.make_encoder(None, _refuse, quote, None, colon, comma, sort_keys, False, True)
    return lambda value: "".join(pieces(value, 0))


def _c_scanner() -> Callable[[str, int], tuple[Any, int]] | None:
    """None unless the C half both reads and writes the sample correctly."""
    try:
        import _json

        scan = _json.make_scanner(_Defaults)  # type: ignore[arg-type]
        reads = scan(_SAMPLE_TEXT, 0) == (_SAMPLE, len(_SAMPLE_TEXT))
        writes = _c_encoder(",", ":", sort_keys=True, ascii_only=True)(_SAMPLE) == _SAMPLE_TEXT
    except Exception:  # a private interface may change in any way
        return None
    return scan if reads and writes else None


_scan = _c_scanner()


def loads(text: str | bytes | bytearray) -> Any:
    if _scan:
        try:
            source = text if isinstance(text, str) else text.decode()
            value, end = _scan(source, 0)
            if end == len(source):
                return value
        except Exception:  # without `json` loaded, the kind of error varies with Python's version
            pass
    import json

    return json.loads(text)


def encoder(
    *, compact: bool = True, sort_keys: bool = False, ascii_only: bool = True
) -> Callable[[Any], str]:
    """As `json.dumps` with these options, but a value that holds itself is a `RecursionError`."""
    comma, colon = (",", ":") if compact else (", ", ": ")
    if _scan:
        return _c_encoder(comma, colon, sort_keys, ascii_only)
    import json

    return json.JSONEncoder(
        separators=(comma, colon), sort_keys=sort_keys, ensure_ascii=ascii_only, check_circular=False
    ).encode


dumps = encoder()
