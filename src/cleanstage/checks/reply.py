"""The subject `reply`: what the agent said."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile
from typing import TYPE_CHECKING, Literal

from cleanstage.checks.check import SubjectCheck
from cleanstage.checks.subjects import Missing, Speech

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext
    from cleanstage.messages import Message


class ReplyCheck(SubjectCheck):
    kind = "reply"
    reads_state = False

    reply: Literal["last", "all"]

    @property
    def only_grows(self) -> bool:
        return self.reply == "all"

    def subject(self, context: CheckContext) -> Speech | Missing:
        messages = [message for message in context.transcript if not message.internal]
        if self.reply == "last":
            # A model may answer beside its last call and then end in silence. An earlier turn is no answer.
            texts = _said(takewhile(lambda message: message.role != "user", reversed(messages)))[:1]
        else:
            texts = _said(messages)
        text = "\n".join(texts).strip()
        if not text and "exists" in self.matchers and not self.extract:
            return Missing("the agent said nothing")
        return Speech(text)


def _said(messages: Iterable[Message]) -> list[str]:
    return [each.content for each in messages if each.role == "assistant" and each.content.strip()]
