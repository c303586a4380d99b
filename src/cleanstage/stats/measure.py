"""A number that one trial gives, beside its verdict."""

from typing import NamedTuple


class Measure(NamedTuple):
    name: str
    """What `gate.metric` and `compare --metric` call it."""
    value: float
    bucket: str | None = None
    """A part of the trials that is reported apart, and that a gate may name as a slice."""
    lower_is_better: bool = False
    share: bool = True
    """The value lies in [0, 1]. Any other gets Student's interval."""
