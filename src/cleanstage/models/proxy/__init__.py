"""The providers' APIs and MCP, as a program in the container sees them."""
