"""Checks the options that a generated suite is asked for with."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from cleanstage.errors import InputError

T = TypeVar("T")


def whole(name: str, value: object, low: int | None = None, high: int | None = None) -> int:
    # True is an int to Python, and 2.0 equals one, but either is a sign of a mistake in the caller.
    if type(value) is not int:
        raise InputError(f"{name} must be a whole number, not {value!r}", mend="Give an int, such as 10.")
    if low is not None and high is not None and not low <= value <= high:
        raise InputError(f"{name} is {value:,}, which is out of range", mend=f"Give {low:,} to {high:,}.")
    return value


def wholes(name: str, values: Iterable[object], low: int, high: int) -> list[int]:
    return sorted({whole(name, value, low, high) for value in _several(name, values)})


def among(name: str, values: Iterable[object], known: Sequence[T], *, may_be_empty: bool = False) -> list[T]:
    """The chosen ones, in the order of `known`, so that the order of the options changes no byte."""
    chosen = _several(name, values, may_be_empty)
    for value in chosen:
        if value not in known:
            raise InputError(f"there is no {name} {value!r}", mend=f"Use {', '.join(map(str, known))}.")
    return [each for each in known if each in chosen]


def _several(name: str, values: Iterable[object], may_be_empty: bool = False) -> list[object]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} takes a list, not {values!r}", mend=f"Write [{values!r}].")
    if not (found := list(values)) and not may_be_empty:
        raise InputError(f"no {name} is given", mend="Give at least one.")
    return found
