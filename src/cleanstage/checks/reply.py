"""The subject `reply`: what the agent said."""

from cleanstage.checks.scene import Scene
from cleanstage.suite.checks import Check
from cleanstage.suite.matching import Missing, Output


def subject(check: Check, scene: Scene) -> Output | Missing:
    # A turn that was cut short has no last reply, and an earlier turn's does not stand in for it.
    messages = scene.transcript if check.reply == "all" else scene.transcript[-1:]
    text = "\n".join(m.content for m in messages if m.role == "assistant" and m.content and not m.internal)
    return Missing("the agent said nothing") if not text and "exists" in check.matchers else Output(text)
