"""An agent loop on the official `openai` and `mcp` clients. The environment points both at the gateway."""

import asyncio
import json
import os
from pathlib import Path

from mcp import Client
from openai import OpenAI

client = OpenAI()


def ask(**request):
    if not os.environ.get("STREAM"):
        return client.chat.completions.create(**request).choices[0].message
    with client.chat.completions.stream(**request) as stream:
        return stream.get_final_completion().choices[0].message


async def main():
    messages = json.loads(Path(os.environ["CLEANSTAGE_MESSAGES"]).read_bytes())
    async with Client(os.environ["CLEANSTAGE_MCP_URL"]) as suite:
        tools = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.input_schema},
            }
            for t in (await suite.list_tools()).tools
        ]
        while (
            message := ask(model=os.environ["CLEANSTAGE_MODEL"], messages=messages, tools=tools)
        ).tool_calls:
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                result = await suite.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})
    print(message.content or "")


asyncio.run(main())
