"""Stdio MCP servers as sources of tools."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cleanstage.container.guest.calls import Operations


@dataclass(frozen=True)
class McpServer:
    name: str
    command: str
    folder: str | None
    site: str | None
    """Where its Python packages are."""
    env: dict[str, str]


class Mcp(Operations):
    def describe(self, server: McpServer) -> list[Any]:
        """Its tools, as it lists them. A fault in one is the suite's, so the caller judges them."""
        return self._call("mcp.describe", list[Any], 120, server=vars(server))

    def attach(self, server: McpServer, tools: Sequence[str]) -> None:
        """Makes these tools callable. The server starts when one of them is called."""
        self._do("mcp.attach", server=vars(server), tools=tools)
