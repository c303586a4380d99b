"""`stores.files` in a suite's own tools."""

from __future__ import annotations

from cleanstage.guest.tools.custom.api import Handle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Files(Handle):
    """The working folder, with the agent's rights: a path that the agent chose is safe to pass."""

    def read(self, path: str) -> str:
        return str(self._call("read_file", path=path))

    def write(self, path: str, content: str) -> None:
        self._call("write_file", path=path, content=content)

    def list(self, path: str = ".") -> Any:
        return self._call("list_files", path=path)


HANDLE = Files
