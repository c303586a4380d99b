"""For subjects that are lists of like items, such as calls: which fields a check looks for in them.

A field that no item can have is never found, so a ban on it would always hold.
"""

import re
from typing import Any

from cleanstage.checks.matchers import Matchers
from cleanstage.files.fields import listed

_FIRST_NAME = re.compile(r"\$(?P<item>\[[-\d*:]+\]|\.\*)?\.(?P<name>[^\W\d]\w*)")


def sought_items(matchers: Matchers) -> list[dict[str, Any]]:
    """The mappings that `contains` and `not_contains` hold against whole items."""
    if matchers.extract:
        return []
    parts = (*listed(matchers.contains), *listed(matchers.not_contains))
    return [part for part in parts if isinstance(part, dict)]


def refuse_unknown_fields(matchers: Matchers, item: str, fields: tuple[str, ...] | None) -> None:
    """`fields` is None where an item may have any."""
    names = [name for part in sought_items(matchers) for name in part]
    step = _FIRST_NAME.match(matchers.extract or "")
    if step and not step["item"]:
        raise ValueError(f"the subject is a list of {item}s. Start the path with $[0] or $[*]")
    if step:
        names.append(step["name"])
    for name in names:
        if fields and name not in fields:
            cause = f"a {item} has no field `{name}`, only {', '.join(fields)}"
            raise ValueError(f"{cause}. Look for it under `{fields[-1]}`")
