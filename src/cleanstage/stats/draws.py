"""Seeded choices for generated suites, the same on every machine and in every version of Python."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")

CODE = r"(?<![A-Za-z])[A-Z]{2}\d{4}(?!\d)"
"""What `Draws.code` gives. It has no hyphen, which some models would write as another dash."""
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


class Draws:
    def __init__(self, *seed: object) -> None:
        # Of this module, Python promises only that `random()` keeps its sequence: all else is built on it.
        self._next = random.Random(repr(seed)).random

    def number(self, low: int, high: int) -> int:
        return low + int(self._next() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.number(0, len(options) - 1)]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._next())

    def code(self) -> str:
        return f"{self.pick(_LETTERS)}{self.pick(_LETTERS)}{self.number(1000, 9999)}"
