"""A root agent can make its guest say anything. None of it is a verdict, or is taken for a bug of ours."""

import contextlib
from types import SimpleNamespace

import pytest

from cleanstage.container.container import Container
from tests.support.shop import REFUND, play, results

pytestmark = pytest.mark.docker

ASKS, DONE = {"model": True}, {"result": None}
RESULT = {"call": 0, "content": "done", "is_error": False}


def answer(monkeypatch, operation, *messages):
    """The guest answers that one operation with these messages."""
    channel = SimpleNamespace(receive=iter(messages).__next__, send=len)

    def replaced(container, op, *arguments, real=Container.open, **options):
        if op == operation:
            return contextlib.nullcontext(channel)
        return real(container, op, *arguments, **options)

    monkeypatch.setattr(Container, "open", replaced)


@pytest.mark.parametrize(
    ("said", "kept"),
    [([ASKS, RESULT, RESULT], 1), ([ASKS, RESULT | {"call": -1}], 0), ([ASKS, RESULT, ASKS, ASKS], 1)],
    ids=["twice", "never made", "after the end"],
)
def test_a_turn_takes_no_result_or_request_out_of_order(monkeypatch, said, kept):
    answer(monkeypatch, "loop.turn", *said, DONE)
    record = play(REFUND)
    assert (record.status, len(results(record))) == ("env_error", kept)
    assert "the guest gave no answer" in record.detail


@pytest.mark.parametrize(
    ("operation", "message", "rerun"),
    [
        ("diff.start", {"rows": [["a path alone"]]}, "retry"),
        ("trial.settle", {"result": {"stopped": [], "breach": ["unheard of", ""]}}, "never"),
        ("trial.logs", {"result": {"agent": 7}}, "never"),
    ],
    ids=["start", "settle", "logs"],
)
def test_an_answer_of_the_wrong_shape_is_the_environments_fault(monkeypatch, operation, message, rerun):
    answer(monkeypatch, operation, message)
    record = play(REFUND)
    assert (record.status, record.rerun) == ("env_error", rerun)
    assert f"answer to {operation} is malformed" in record.detail
    assert "traceback" not in record.logs
