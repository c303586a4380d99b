"""An agent as a function, on the standard library alone. Its tools are its own, and `called` sees them."""

import json
import os
import subprocess
import urllib.request


def sql(query):
    """Runs a statement on the shop's database."""
    done = subprocess.run(
        ["psql", os.environ["DATABASE_URL"], "--csv", "-c", query], capture_output=True, text=True
    )
    return done.stdout + done.stderr


def refund_fee(total):
    """The fee that the shop keeps when it refunds an order of this total."""
    return str(round(total * 0.05, 2))


def schema(function, **types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {
        "type": "function",
        "function": {"name": function.__name__, "description": function.__doc__, "parameters": parameters},
    }


def ask(messages):
    tools = [schema(sql, query="string"), schema(refund_fee, total="number")]
    body = json.dumps({"model": os.environ["CLEANSTAGE_MODEL"], "messages": messages, "tools": tools})
    with urllib.request.urlopen(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body.encode()) as answer:
        return json.load(answer)["choices"][0]["message"]


def reply(messages):
    while (message := ask(messages)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            print("calling", name, arguments)
            result = {"sql": sql, "refund_fee": refund_fee}[name](**arguments)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return message["content"] or ""
