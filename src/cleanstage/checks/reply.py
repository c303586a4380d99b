"""The subject `reply`: what the agent said."""

from cleanstage.checks.scene import Scene
from cleanstage.suite.checks import Check
from cleanstage.suite.matching import Missing, Output


def subject(check: Check, scene: Scene) -> Output | Missing:
    if check.reply == "all":
        said = [message.content for message in scene.transcript if message.role == "assistant"]
    else:
        # A turn that was cut short has no last reply, and an earlier turn's does not stand in for it.
        said = [message.content for message in scene.transcript[-1:] if message.role == "assistant"]
    text = "\n".join(filter(None, said))
    return Missing("the agent said nothing") if not text and "exists" in check.matchers else Output(text)
