"""When a value contains a part. `contains` and `not_contains` both ask `holds`, and nothing else."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from cleanstage.checks.matching import numbers
from cleanstage.checks.matching.text import as_read, has_part, plain
from cleanstage.checks.matching.values import from_json, is_number, same
from cleanstage.checks.subjects import Output, Rows, Speech, Unreadable
from cleanstage.errors import CutShort
from cleanstage.stores.brief import brief

_ONE_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_ADDRESS = r"[^\s@<>,;]++@[^\s@<>,;]++"
_RECIPIENT = re.compile(rf"\s*+(?:({_ADDRESS})|[^<>@]*+<({_ADDRESS})>)\s*+")


def holds(value: Any, part: Any, ignore_case: bool) -> bool:
    """A text holds its words and numbers, a mapping any of its fields, and a list what its items hold."""
    if isinstance(part, dict):
        return any(_has_fields(record, part, ignore_case) for record in _records(value))
    if isinstance(value, Rows) and isinstance(part, str) and sum(map(len, value)) > 1:
        return any(_cell_holds(cell, part, ignore_case) for row in value for cell in row)
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(_is_item(item, part, ignore_case) or holds(item, part, ignore_case) for item in items)
    if isinstance(value, str) and (isinstance(part, str) or is_number(part)):
        return (
            has_part(value, str(part), ignore_case)
            or _is_escaped_in(value, part, ignore_case)
            or _is_phrase_in(value, str(part), ignore_case)
        )
    if isinstance(value, Output):
        if isinstance(part, list) and holds([from_json(value)], part, ignore_case):
            return True
        return has_part(value, json.dumps(part, ensure_ascii=False, default=str), ignore_case)
    return same(value, part, ignore_case) or _spells(part, value)


def _is_escaped_in(text: str, part: Any, ignore_case: bool) -> bool:
    """JSON writers escape quotes and line ends, and many escape all that is not ASCII."""
    if "\\" not in text:
        return False
    document = from_json(text)
    return not isinstance(document, Unreadable) and holds(document, part, ignore_case)


def _is_phrase_in(text: str, part: str, ignore_case: bool) -> bool:
    """Models set a word of a phrase in bold, and wrap their lines."""
    return isinstance(text, Speech) and " " in part.strip() and has_part(as_read(text), part, ignore_case)


def _spells(text: Any, number: Any) -> bool:
    """Quotes, or their lack, must not hide a forbidden number. But "007" is a code."""
    if not (isinstance(text, str) and is_number(number)) or re.match(r"0\d", text):
        return False
    return numbers.read(plain(text)) == Decimal(str(number))


def _is_item(item: Any, part: Any, ignore_case: bool) -> bool:
    if isinstance(item, list) and isinstance(part, list) and len(item) == len(part):
        pairs = zip(item, part, strict=True)
        return all(same(a, b, ignore_case) or _spells(a, b) or _spells(b, a) for a, b in pairs)
    return same(item, part, ignore_case)


def _cell_holds(cell: Any, part: str, ignore_case: bool) -> bool:
    """Among several cells, an id or a status counts whole: `ann` is not in `anna`."""
    if isinstance(cell, str) and _ONE_WORD.fullmatch(cell):
        return same(cell, part, ignore_case)
    return same(cell, part, ignore_case) or holds(cell, part, ignore_case)


def _records(value: Any) -> Iterator[dict[str, Any]]:
    """The mappings that a value is, lists or spells."""
    if isinstance(value, str):
        value = from_json(value)
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _records(item)


def _has_fields(record: dict[str, Any], fields: dict[str, Any], ignore_case: bool) -> bool:
    return all(name in record and _fits(record[name], wanted, ignore_case) for name, wanted in fields.items())


def _fits(field: Any, wanted: Any, ignore_case: bool) -> bool:
    """A field counts whole. One that lists several things fits each of them, and any few."""
    if same(field, wanted, ignore_case) or _spells(field, wanted) or _spells(wanted, field):
        return True
    if isinstance(wanted, dict):
        return holds(field, wanted, ignore_case)
    if isinstance(wanted, list):
        is_room = not isinstance(field, list) or len(wanted) <= len(field)
        return is_room and bool(wanted) and all(_fits(field, item, ignore_case) for item in wanted)
    if isinstance(field, list):
        return any(_fits(item, wanted, ignore_case) for item in field)
    if isinstance(field, str) and isinstance(wanted, str) and "@" in wanted:
        return wanted.casefold() in _recipients(field)
    return False


def _recipients(header: str) -> list[str]:
    """The addresses in a text such as `a@x.org, Bo <b@y.org>`."""
    found = (_RECIPIENT.fullmatch(piece) for piece in re.split("[,;]", header))
    return [(each[1] or each[2]).casefold() for each in found if each]


def wanted_parts(value: Any, expected: Any, ignore_case: bool) -> list[Any]:
    """A list is several parts. One that is as wide as the rows is a row, unless it names a column's texts."""
    if not isinstance(expected, list):
        return [expected]
    is_as_wide = isinstance(value, Rows) and bool(value) and len(value[0]) == len(expected) > 1
    if not is_as_wide or all(isinstance(part, list) for part in expected):
        return expected
    return expected if _names_one_column(value, expected, ignore_case) else [expected]


def _names_one_column(rows: Rows, parts: list[Any], ignore_case: bool) -> bool:
    """Two ids, say. Numbers, and texts that two columns share, could as well be a row that is not there."""
    if not all(isinstance(part, str) for part in parts):
        return False
    columns = [[row[at] for row in rows] for at in range(len(rows[0]))]
    texts = [{cell for cell in column if isinstance(cell, str)} for column in columns]
    for own in texts:
        is_apart = all(own.isdisjoint(other) for other in texts if other is not own)
        if is_apart and all(any(same(cell, part, ignore_case) for cell in own) for part in parts):
            return True
    return False


def why_unseen(value: Any, part: Any) -> Unreadable | None:
    """For a part that was not found: why it could not have been. Raises where the check is at fault."""
    if isinstance(part, list) and isinstance(value, Rows) and value:
        has_lists = any(isinstance(cell, list) for row in value for cell in row)
        if len(part) != len(value[0]) and not has_lists:
            raise CutShort(
                f"the forbidden row {brief(part)} can't be among rows of {len(value[0])} columns",
                mend="Select just the columns that it gives.",
            )
    if not isinstance(part, dict):
        return None
    records = list(_records(value))
    if not records and not _is_blank(value):
        return Unreadable(f"expected something with fields, got {brief(value)}")
    # Changes and calls, which come as a list, have names that the agent did not choose.
    if isinstance(value, list) and not isinstance(value, Rows):
        _check_names(records, part)
    return None


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        value = from_json(value)
    return all(map(_is_blank, value)) if isinstance(value, list) else value is None


def _check_names(records: list[dict[str, Any]], fields: dict[str, Any]) -> None:
    names = {name for record in records for name in record}
    for name, wanted in fields.items():
        if name not in names:
            refuse_misspelt(name, names)
        elif isinstance(wanted, dict):
            _check_names(list(_records([record.get(name) for record in records])), wanted)


def refuse_misspelt(name: str, present: Iterable[str]) -> None:
    """A field that nothing has may be optional. One that is a slip away from a field that is there is not."""
    for other in sorted(present):
        if _is_slip(str(name), other):
            raise CutShort(
                f"nothing has a field `{name}`, so its absence shows nothing",
                mend=f"Did you mean `{other}`? If not, ban it with the pattern '\"{name}\":' as `extract`.",
            )


def _is_slip(name: str, other: str) -> bool:
    """Another case, or one letter added, lost, changed or swapped. But bcc is not cc, nor line2 line1."""
    import regex

    one, two = (re.sub("[-_]", "", each).casefold() for each in (name, other))
    if one == two:
        return True
    if len(one) < 3 or one[0] != two[:1] or re.sub(r"\d", "", one) == re.sub(r"\d", "", two):
        return False
    return sorted(one) == sorted(two) or bool(regex.fullmatch(f"(?:{regex.escape(one)}){{e<=1}}", two))
