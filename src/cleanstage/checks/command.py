"""The subject `command`: what a shell command prints. A non-zero exit fails the check."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cleanstage.checks.check import SubjectCheck
from cleanstage.checks.matching import Output, brief
from cleanstage.checks.result import Failure
from cleanstage.errors import CutShort

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class CommandCheck(SubjectCheck):
    kind = "command"
    order = 2

    command: str

    @property
    def code(self) -> str:
        return self.command

    @property
    def needs_matcher(self) -> bool:
        # The exit code is a verdict by itself.
        return bool(self.extract)

    def subject(self, context: CheckContext) -> Output:
        done = context.container.call(
            "inspect.command", context.seconds, command=self.command, seconds=context.seconds
        )
        if done["timed_out"]:
            raise CutShort(
                f"the command ran for more than {context.seconds:g} seconds",
                mend="Raise `limits.command_seconds`. "
                "If a hang is the agent's fault, start with `timeout 10`.",
            )
        if done["exit_code"]:
            said = (done["output"][-600:] + done["errors"][-600:]).strip()
            raise Failure(
                f"expected exit code 0, got {done['exit_code']}" + (f": {brief(said, 1300)}" if said else "")
            )
        if done["dropped"] and self.matchers:
            raise CutShort("the command printed too much to read whole", mend="Make it print less.")
        return Output(done["output"].removesuffix("\n"))
