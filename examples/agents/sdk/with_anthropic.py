"""An agent loop on the official `anthropic` and `mcp` clients."""

import asyncio
import json
import os
from pathlib import Path

from anthropic import Anthropic
from mcp import Client

client = Anthropic()


def ask(**request):
    request |= {"model": os.environ["CLEANSTAGE_MODEL"], "max_tokens": 1024}
    if not os.environ.get("STREAM"):
        return client.messages.create(**request)
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


async def main():
    system, *messages = json.loads(Path(os.environ["CLEANSTAGE_MESSAGES"]).read_bytes())
    async with Client(os.environ["CLEANSTAGE_MCP_URL"]) as suite:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
            for tool in (await suite.list_tools()).tools
        ]
        while (
            message := ask(system=system["content"], messages=messages, tools=tools)
        ).stop_reason == "tool_use":
            results = []
            for use in (block for block in message.content if block.type == "tool_use"):
                result = await suite.call_tool(use.name, use.input)
                results.append(
                    {"type": "tool_result", "tool_use_id": use.id, "content": result.content[0].text}
                )
            messages += [
                {"role": "assistant", "content": message.content},
                {"role": "user", "content": results},
            ]
    print("".join(block.text for block in message.content if block.type == "text"))


asyncio.run(main())
