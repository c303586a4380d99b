"""Long lists, in messages."""

from collections.abc import Sequence


def listing(items: Sequence[str], most: int = 8, between: str = ", ") -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return between.join(items[:most]) + more
