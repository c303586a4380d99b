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
    most: float = 1.0
    """The largest value that it can have. The smallest is 0 for a share, and else the negative of this."""

    @property
    def worst(self) -> float:
        return self.most if self.lower_is_better else self._least

    @property
    def best(self) -> float:
        return self._least if self.lower_is_better else self.most

    @property
    def _least(self) -> float:
        return 0.0 if self.share else -self.most
