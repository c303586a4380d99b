"""The settings of a `tests` check."""

from typing import ClassVar

from pydantic import Field, PositiveFloat, field_validator

from cleanstage.files.fields import LONGEST, Frozen, SuitePath


class Tests(Frozen):
    """Tests that enter the container only after the agent has settled."""

    keeps_credentials: ClassVar[bool] = True

    files: SuitePath
    """A file or folder. It becomes /tests."""
    command: str
    reward: bool = False
    """Whether the verdict is the reward that the command leaves in /logs/verifier, not its exit code."""
    seconds: PositiveFloat | None = Field(default=None, le=LONGEST)
    """The command's time. The default is `limits.command_seconds`."""

    @field_validator("command")
    @classmethod
    def _runs_something(cls, command: str) -> str:
        if not command.strip():
            raise ValueError("an empty command would always pass. Give the command that runs the tests")
        return command
