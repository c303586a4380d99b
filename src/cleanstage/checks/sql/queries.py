"""What can be told of a check's query from its text."""

import re

_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|\$(\w*)\$.*?\$\1\$""", re.DOTALL)
_COUNTS = r"(?:not\s+)?(?:exists|count)\s*\(\)"
_AGGREGATES = r"(?:sum|min|max|avg|bool_and|bool_or|every|\w+_agg|group_concat)\s*\(\)"
_MORE_ROWS = re.compile(r"\b(?:group\s+by|having|over|union|intersect|except)\b")


def _outline(query: str) -> str:
    """The query itself in lower case, without its strings, its comments and what stands in brackets."""
    depth, kept = 0, []
    for piece in re.split(r"([()])", _QUOTED.sub(" ", query).lower()):
        depth -= piece == ")"
        if depth == 0:
            kept.append(piece)
        depth += piece == "("
    return "".join(kept)


def is_ordered(query: str) -> bool:
    """Whether the query itself has an `order by`, rather than a subquery or a window of it."""
    return bool(re.search(r"\border\s+by\b", _outline(query)))


def always_gives_one_row(query: str) -> bool:
    """As `select count(*) …` and `select exists(…)` do, whatever the tables hold."""
    outline = _outline(query)
    if _MORE_ROWS.search(outline):
        return False
    if re.search(r"\bselect\s+(?:(?:not\s+)?exists\s*)?\(\)(?!.*\b(?:from|where)\b)", outline, re.DOTALL):
        return True
    return bool(re.search(rf"\bselect\s+(?:count\s*\(\)|{_AGGREGATES})", outline))


def says_none(query: str, value: object) -> bool:
    """Whether the one value of such a query is its way to say that it found nothing."""
    if not always_gives_one_row(query):
        return False
    # A least balance of 0 was found. A count of 0 was not, and SQLite writes false as 0.
    is_count = re.search(rf"\bselect\s+{_COUNTS}", _outline(query))
    return value is None or value is False or (bool(is_count) and value == 0)
