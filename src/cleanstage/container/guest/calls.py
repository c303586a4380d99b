"""Asking the guest for an operation, and validating its answer. Nothing that comes from it is trusted."""

import functools
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from cleanstage.errors import CleanstageError, EnvironmentFailure, InputError, MalformedAnswer
from cleanstage.guest import wire

T = TypeVar("T")

TRANSFER_SECONDS = 600
"""For an operation whose time grows with the size of a store or of a file."""


class Opener(Protocol):
    """`Container.open`. `timeout` is the seconds that the operation's work may take."""

    def __call__(
        self, op: str, /, timeout: float = 0, **arguments: Any
    ) -> AbstractContextManager[wire.Channel]: ...


class Answer(BaseModel):
    """The base of what the guest returns."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class _Fault(Answer):
    cause: str
    mend: str | None = None
    bad_input: bool = False
    file: str | None = None
    line: int | None = None


class Operations:
    """The base of each group of operations."""

    def __init__(self, open_channel: Opener) -> None:
        self._open = open_channel

    def _call(self, op: str, shape: type[T] | Any, /, timeout: float = 0, **arguments: Any) -> T:
        with self._open(op, timeout, **arguments) as channel:
            return result_of(op, shape, channel.receive())

    def _do(self, op: str, /, timeout: float = 0, **arguments: Any) -> None:
        """For an operation that returns nothing."""
        self._call(op, type(None), timeout, **arguments)


def result_of(op: str, shape: type[T] | Any, message: object) -> T:
    """The result in an operation's last message, as a `shape`, or its error, raised."""
    match message:
        case {"result": result}:
            return validated(op, shape, result)
        case {"error": facts}:
            fault: _Fault = validated(op, _Fault, facts)
            kind: type[CleanstageError] = InputError if fault.bad_input else EnvironmentFailure
            raise kind(fault.cause[-8000:], mend=fault.mend, file=fault.file, line=fault.line)
    raise MalformedAnswer(f"the guest gave no answer, but {str(message)[:200]}")


def validated(op: str, shape: type[T] | Any, value: object) -> T:
    """`shape` is a class, or any other type that pydantic can validate, such as a union."""
    try:
        found: T = _adapter(shape).validate_python(value)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[:200] or "its result"
        raise MalformedAnswer(f"the guest's answer to {op} is malformed: {place}: {first['msg']}") from None
    return found


@functools.cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
