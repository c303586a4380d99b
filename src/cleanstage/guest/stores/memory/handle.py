"""`stores.memory` in a suite's own tools."""

from __future__ import annotations

from cleanstage.guest.tools.custom.api import Handle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Memory(Handle):
    def get(self, key: str, default: Any = None) -> Any:
        value = self._call("memory_get", key=key)
        return default if value is None else value

    def put(self, key: str, value: Any) -> None:
        self._call("memory_put", key=key, value=value)

    def delete(self, key: str) -> None:
        self._call("memory_delete", key=key)

    def search(self, query: str) -> Any:
        return self._call("memory_search", query=query)


HANDLE = Memory
