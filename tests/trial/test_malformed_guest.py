"""A root agent can make its guest say anything. None of it is a verdict, or an exception on the host."""

import contextlib
from types import SimpleNamespace

import pytest

from cleanstage.container.container import Container
from tests.support.shop import REFUND, play, results

pytestmark = pytest.mark.docker

ASKS, DONE = {"model": True}, {"result": None}
RESULT = {"call": 0, "content": "done"}


@pytest.mark.parametrize(
    ("said", "kept"),
    [([ASKS, RESULT, RESULT], 1), ([ASKS, RESULT | {"call": -1}], 0), ([ASKS, RESULT, ASKS, ASKS], 1)],
    ids=["twice", "never made", "after the end"],
)
def test_a_turn_takes_no_result_or_request_out_of_order(monkeypatch, said, kept):
    channel = SimpleNamespace(receive=iter([*said, DONE]).__next__, send=len)

    def bent(container, op, *arguments, real=Container.open, **options):
        if op == "loop.turn":
            return contextlib.nullcontext(channel)
        return real(container, op, *arguments, **options)

    monkeypatch.setattr(Container, "open", bent)
    record = play(REFUND)
    assert (record.status, len(results(record))) == ("env_error", kept)
    assert "the guest gave no answer" in record.detail


def test_fields_of_the_wrong_shape_are_no_pass(monkeypatch):
    answers = {"trial.logs": {"agent": 7}, "trial.settle": {"stopped": [], "breach": ["unheard of", ""]}}

    def bent(container, op, *arguments, real=Container.call, **options):
        answer = real(container, op, *arguments, **options)
        return answers.get(op, answer)

    monkeypatch.setattr(Container, "call", bent)
    record = play(REFUND)
    assert record.status == "env_error"
    assert record.detail.endswith("malformed answer for: logs, stop_reason")
