"""A stdio MCP server, written with the official SDK. The suite lists it under `tools`."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("policy")


@server.tool()
def refund_fee(total: float) -> float:
    """The fee that the shop keeps when it refunds an order of this total."""
    return round(total * 0.05, 2)


server.run()
