"""What checks read. The expected values never go to the guest."""

from pydantic import Field

from cleanstage.container.guest.answers import CommandResult
from cleanstage.container.guest.calls import Answer, Operations


class FileText(Answer):
    text: str
    cut: bool
    """Whether the file goes on beyond `text`."""


class FolderNames(Answer):
    names: list[str]


class MissingFile(Answer):
    why: str = Field(validation_alias="missing")


class UnreadableFile(Answer):
    why: str = Field(validation_alias="unreadable")


FileContents = FileText | FolderNames | MissingFile | UnreadableFile


class Inspect(Operations):
    def file(self, path: str) -> FileContents:
        """Read with the agent's rights."""
        return self._call("inspect.file", FileContents, path=path)

    def command(self, command: str, seconds: float) -> CommandResult:
        """Runs a check's command as the agent's user, and leaves the tracked files as they were."""
        return self._call("inspect.command", CommandResult, seconds, command=command, seconds=seconds)
