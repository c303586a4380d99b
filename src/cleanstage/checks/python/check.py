"""The whole check `python: FILE:FUNCTION`. The function runs on the host, in a process of its own."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import model_validator

from cleanstage.checks.check import Check
from cleanstage.checks.result import Match
from cleanstage.files.fields import Frozen, SuitePath

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class Function(Frozen):
    """Written as FILE:FUNCTION."""

    file: SuitePath
    function: str

    @model_validator(mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        file, _, function = value.rpartition(":")
        if not file or not function.isidentifier():
            raise ValueError("this names no function. Write FILE:FUNCTION, such as checks.py:is_refunded")
        return {"file": Path(file), "function": function}


class PythonCheck(Check):
    kind = "python"
    needs_task = True
    order = 1  # it may run a command

    python: Function

    def describe(self) -> str:
        return f"python: {self.python.function}"

    @property
    def host_files(self) -> list[Path]:
        return [self.python.file]

    def verdict(self, context: CheckContext) -> Match:
        from cleanstage.checks.python.call import call_function

        return call_function(self.python.file, self.python.function, context)
