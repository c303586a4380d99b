"""A long listing, cut to what a model can use."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def first(items: Sequence[object], most: int, mend: str) -> list[object]:
    """A last item says how many were left out, and how to see them."""
    if len(items) <= most:
        return list(items)
    return [*items[:most], f"[{len(items) - most:,} more: {mend}]"]
