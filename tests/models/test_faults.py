"""What an error means: by its code, then its status, and its wording last."""

import json
import math

import pytest

from cleanstage.models.endpoint import Endpoint
from cleanstage.models.faults import refusal
from cleanstage.suite.agents import Agent

ENDPOINT = Endpoint.of(Agent(model="openai/m", base_url="http://127.0.0.1:1"), "openai", {})


def error(message="no", **fields):
    return {"error": {"message": message, **fields}}


def read(status, body):
    return refusal(ENDPOINT, "url", status, {}, body if isinstance(body, str) else json.dumps(body))


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [
        (
            400,
            error("Shorten it, which also spares your rate limit", code="context_length_exceeded"),
            "context",
        ),
        (429, error("A higher credit balance lifts this limit", code="rate_limit_exceeded"), "outage"),
        (413, error("Too many tokens a minute", code="rate_limit_exceeded"), "outage"),
        (400, error("The context window holds a banned word", code="content_filter"), "filter"),
        (403, error(code="model_not_found"), "address"),
        (400, error(type="billing_error"), "quota"),
        (502, error(metadata={"raw": json.dumps(error(code="context_length_exceeded"))}), "context"),
    ],
)
def test_an_errors_code_outranks_its_status_and_its_wording(status, body, fault):
    assert read(status, body).fault == fault


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [
        (404, "<html>Not found. See also: rate limits, context windows</html>", "address"),
        (401, "Check your key and your credit balance", "key"),
        (503, "Cannot look up your credit balance", "outage"),
        (401, error(type="api_error"), "key"),
        (200, error(code=402), "quota"),
        (200, error(code="400"), "request"),
    ],
)
def test_a_plain_status_outranks_the_wording(status, body, fault):
    assert read(status, body).fault == fault


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ({"error": "Bad request", "details": "context length exceeded"}, "context"),
        (error("Provider error", details=[{"reason": "prompt is too long"}]), "context"),
        ({"error": "Try again", "error_type": "overloaded"}, "outage"),
        (error("Invalid", details=[{"input": "my credit balance"}]), "request"),
    ],
)
def test_the_cause_may_stand_beside_a_vague_message(body, fault):
    assert read(400, body).fault == fault


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [
        (400, [error("The input token count (9) exceeds the maximum", code=400)], "context"),
        (400, {"object": "error", "message": "The maximum context length is 8", "code": 400}, "context"),
        (400, {"error": "prompt is too long"}, "context"),
        (400, {"Reason": "Input is too long"}, "context"),
        (400, error("API key not valid", status="INVALID_ARGUMENT"), "key"),
        (403, error("This model requires moderation"), "filter"),
        (403, "Forbidden", "key"),
        (429, error("Insufficient balance"), "quota"),
        (400, "[" * 100_000, "request"),
    ],
    ids=range(9),
)
def test_the_wording_decides_where_code_and_status_leave_it_open(status, body, fault):
    assert read(status, body).fault == fault


@pytest.mark.parametrize(
    "prompt", ["insufficient balance", "rate limit", "context window", "invalid API key"]
)
def test_a_prompt_that_the_error_quotes_is_not_taken_for_the_servers_words(prompt):
    invalid = {"type": "missing", "msg": "Field required", "input": {"content": prompt}}
    assert read(422, {"detail": [invalid]}).fault == "request"
    assert read(400, error(str([invalid]))).fault == "request"
    failed = read(200, error(code="server_error") | {"status": "failed", "instructions": prompt})
    assert (failed.fault, failed.retries) == ("outage", math.inf)


def test_a_servers_own_error_in_a_stream_is_retried_like_a_500():
    assert read(200, {"type": "error"} | error(type="api_error")).retries == math.inf
    assert read(200, error()).retries == 3
