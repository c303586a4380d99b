"""The subject `command`: what a shell command prints. A non-zero exit fails the check."""

from cleanstage.checks.config import Check
from cleanstage.checks.context import CheckContext
from cleanstage.checks.matching import Output, brief
from cleanstage.checks.result import Failure
from cleanstage.errors import CutShort


def subject(check: Check, context: CheckContext) -> Output:
    done = context.container.call(
        "inspect.command", context.seconds, command=check.command, seconds=context.seconds
    )
    if done["timed_out"]:
        raise CutShort(
            f"the command ran for more than {context.seconds:g} seconds",
            mend="Raise `limits.command_seconds`. If a hang is the agent's fault, start with `timeout 10`.",
        )
    if done["exit_code"]:
        said = (done["output"][-600:] + done["errors"][-600:]).strip()
        raise Failure(
            f"expected exit code 0, got {done['exit_code']}" + (f": {brief(said, 1300)}" if said else "")
        )
    if done["dropped"] and check.matchers:
        raise CutShort("the command printed too much to read whole", mend="Make it print less.")
    return Output(done["output"].removesuffix("\n"))
