"""What the numbers suggest, in words."""

from typing import NamedTuple


class Finding(NamedTuple):
    kind: str
    """A short name that programs can rely on."""
    text: str
