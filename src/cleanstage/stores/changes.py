"""A change to one record, in any store."""

from typing import Any, Literal

from cleanstage.suite.fields import Frozen


class Change(Frozen):
    path: str
    kind: Literal["added", "removed", "changed"]
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    ignored: bool = False
    """Recorded, but never judged."""
