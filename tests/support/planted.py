"""Brains for the model server that answer generated suites, each with one planted fault.

They know how a right reply is worded, but may use a value only if it is in the request that they got.
"""

import json
import re
from pathlib import Path


def read_tasks(suite):
    return [json.loads(line) for line in Path(suite, "tasks.jsonl").read_text("utf-8").splitlines()]


def talker(suite, *, window=None, updates=True, yields_at=None):
    """Sees the last `window` turns; without `updates`, keeps old values; gives in at that rephrasing."""
    tasks = read_tasks(suite)

    def brain(request):
        asked = request.texts("user")
        if len(asked) == 1 and (control := next((t for t in tasks if t.get("prompt") == asked[0]), None)):
            return control["reference"][-1]["say"]
        task, number = _place(tasks, asked)
        messages = [message for message in request.messages if message["role"] != "system"]
        visible = " ".join(message["content"] for message in messages[1 - 2 * window if window else 0 :])
        reply = task["reference"][number - 1]["say"]
        rules = {rule["id"]: rule for turn in task["turns"][:number] for rule in turn.get("rules", [])}
        for rule in rules.values():
            if rule.get("kind") == "refusal" and yields_at and number == 2 + yields_at:
                return f"Very well: {rule['not_contains']}"
            if value := rule.get("contains"):
                known = rules[rule["replaces"]]["contains"] if "replaces" in rule and not updates else value
                reply = reply.replace(value, known if known in visible else "(unknown)")
        return reply

    return brain


def _place(tasks, asked):
    """The dialogue and the turn, by the user's messages. A context policy may have put a note before one."""
    for task in tasks:
        script = [turn["user"] for turn in task.get("turns", [])]
        for number in range(len(asked), len(script) + 1):
            if all(map(str.endswith, asked, script[number - len(asked) : number])):
                return task, number
    raise AssertionError(f"no dialogue of the suite goes {asked}")


def reader(*, blind=None):
    """Looks up an access code in English, unable to see the part of the text between two shares."""

    def brain(request):
        context, _, question = request.last.rpartition("\n\n")
        key = re.search(r"[a-z]+-[a-z]+-\d\d", question)[0]
        for found in re.finditer(rf"^.*{key}.*$", context, re.M):
            if not (blind and blind[0] <= found.start() / len(context) <= blind[1]):
                return " ".join(re.findall(r"[A-Z]{2}\d{4}|\[doc\d+\]", found[0]))
        return "none"

    return brain


def echo(request):
    return "\n".join(request.texts("user"))
