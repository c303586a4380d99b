"""The subject `reply`: what the agent said."""

from collections.abc import Iterable
from itertools import takewhile

from cleanstage.checks.config import Check
from cleanstage.checks.context import CheckContext
from cleanstage.checks.matching import Missing, Speech
from cleanstage.messages import Message


def subject(check: Check, context: CheckContext) -> Speech | Missing:
    messages = [message for message in context.transcript if not message.internal]
    if check.reply == "last":
        # A model may answer beside its last call and then end in silence. An earlier turn is no answer.
        texts = _said(takewhile(lambda message: message.role != "user", reversed(messages)))[:1]
    else:
        texts = _said(messages)
    text = "\n".join(texts).strip()
    if not text and "exists" in check.matchers and not check.extract:
        return Missing("the agent said nothing")
    return Speech(text)


def _said(messages: Iterable[Message]) -> list[str]:
    return [each.content for each in messages if each.role == "assistant" and each.content.strip()]
