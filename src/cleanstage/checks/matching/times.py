"""Dates and times, which are the same in any ISO spelling."""

import re
from datetime import UTC, datetime

_ZONE = r"(?:Z|[+-]\d\d(?::?\d\d)?(?!\d))?"
_SECONDS = r"(?::\d\d(?:\.\d{1,6}0*)?)?"
_DATE_AND_TIME = re.compile(rf"(?<!\d)(?:\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d{_SECONDS}|\d{{8}}T\d{{6}}){_ZONE}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(rf"\d\d?:\d\d{_SECONDS}{_ZONE}")
# In running text, what follows a time of day is more often the end of a range than a zone.
WRITTEN = re.compile(rf"{_DATE_AND_TIME.pattern}|(?<![\d:])\d\d?:\d\d{_SECONDS}(?!\d| ?[pP]\.?[mM]\b)")


def moment(text: str) -> str | None:
    """One spelling for each moment or time of day, or None if the text is neither. No zone means UTC."""
    is_time = bool(_TIME.fullmatch(text))
    if is_time:
        hour, _, rest = text.partition(":")
        text = f"2000-01-01T{hour:0>2}:{rest}"
    elif not (_DATE_AND_TIME.fullmatch(text) or _DATE.fullmatch(text)):
        return None
    try:
        read = datetime.fromisoformat(text)
        in_utc = read.replace(tzinfo=read.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return in_utc.time().isoformat() if is_time else in_utc.isoformat()
