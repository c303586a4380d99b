"""examples/agents, with the official SDKs and a framework installed in the container."""

import pytest

from tests.support.commands import EXAMPLES
from tests.support.model_server import ModelServer, call
from tests.support.shop import REFUND, run_suite

pytestmark = pytest.mark.docker


def support(request):
    """It learns the amount from the tools' results, so the task passes only if they reach it."""
    assert {"sql", "refund_fee"} <= set(request.tools)
    if not request.step:
        return [call("refund_fee", total=40), call("sql", **REFUND["sql"])]
    fee = next(text for text in request.texts("tool") if "2.0" in text)
    return f"Refunded. You get {40 - float(fee):g} back."


def test_the_example_agents_pass(monkeypatch):
    # Each pays seconds for its imports, so the other half of the SDKs' ways is in tests/models/test_relay.py.
    agents = ["function", "openai-sdk-streamed", "anthropic-sdk", "framework-streamed"]
    with ModelServer(support, key="a-key-on-the-host") as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        records = run_suite(EXAMPLES / "agents", agents)
    assert [(r.status, r.detail, r.warnings) for r in records] == [("pass", None, [])] * len(agents)
    assert len({record.start_fingerprint for record in records}) == 1
    assert {request.api for request in server.requests} == {"chat/completions", "messages", "responses"}
    assert all(sum(len(message.calls) for message in record.transcript) == 2 for record in records)
