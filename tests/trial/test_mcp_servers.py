"""Stdio MCP servers under `tools`. examples/agents has one on the official SDK."""

import pytest

from cleanstage.errors import InputError
from tests.support.shop import BRIEF, play, results

pytestmark = pytest.mark.docker

SERVER = """
    import json, os, sys, time
    print("Starting up", flush=True)
    def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
    for line in sys.stdin:
        asked = json.loads(line)
        params, result = asked.get("params", {}), {}
        if asked.get("method") == "tools/list":
            name = "do" if "cursor" in params else os.environ["NAME"]
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}}]}
            result |= {} if "cursor" in params else {"nextCursor": "2"}
        elif asked.get("method") == "tools/call":
            send(method="notifications/message", params={})
            send(id="theirs", method="ping")
            text = str(eval(params["arguments"]["code"]))
            result = {"content": [{"type": "text", "text": text}], "isError": text == "no"}
        if "id" in asked and "method" in asked:
            send(id=asked["id"], result=result)
"""


def suite(name="other", command="python3 server.py"):
    server = {"mcp": command, "files": "server", "env": {"NAME": name}}
    return {"tools": ["shell", server], "beside": {"server/server.py": SERVER}}


def test_a_server_runs_as_a_service_and_its_faults_are_errors_of_single_calls():
    codes = [
        "os.environ['USER'], 'DATABASE_URL' in os.environ",
        "'no'",
        "os._exit(1)",
        "time.sleep(60)",
        "6 * 7",
    ]
    steps = [{"do": {"code": code}} for code in codes] + [{"shell": {"command": "ls /.cleanstage/mcp-1"}}]
    record = play(*steps, suite=suite(), limits={"command_seconds": BRIEF})
    assert results(record)[:5] == [
        "('service', True)",
        "Error: no",
        "Error: the tool's server ended",
        f"Error: timed out after {BRIEF} seconds",
        "42",
    ]
    assert "Permission denied" in results(record)[5]
    assert "Starting up" in record.logs["mcp-1"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"command": "python3 missing.py"}, "(?s)did not start.*missing.py"),
        ({"name": "shell"}, "so has another source"),
        ({"name": "a.b"}, "model APIs refuse"),
    ],
)
def test_a_server_that_cannot_work_is_bad_input_before_any_trial(settings, cause):
    with pytest.raises(InputError, match=cause):
        play(suite=suite(**settings))
