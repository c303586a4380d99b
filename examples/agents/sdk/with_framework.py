"""An agent of the OpenAI Agents SDK. It speaks the Responses API, and gets the suite's tools over MCP."""

import asyncio
import json
import os
from pathlib import Path

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp

# The container has no network to send traces over.
set_tracing_disabled(True)


async def main():
    messages = json.loads(Path(os.environ["CLEANSTAGE_MESSAGES"]).read_bytes())
    server = MCPServerStreamableHttp(
        {"url": os.environ["CLEANSTAGE_MCP_URL"]}, client_session_timeout_seconds=120
    )
    async with server:
        agent = Agent(name="support", model=os.environ["CLEANSTAGE_MODEL"], mcp_servers=[server])
        if os.environ.get("STREAM"):
            result = Runner.run_streamed(agent, messages)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(agent, messages)
    print(result.final_output)


asyncio.run(main())
