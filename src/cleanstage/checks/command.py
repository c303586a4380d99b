"""The subject `command`: what a shell command prints. A non-zero exit fails the check."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cleanstage.checks.check import SubjectCheck
from cleanstage.checks.result import Failure
from cleanstage.checks.subjects import Output
from cleanstage.errors import CutShort
from cleanstage.stores.brief import brief

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext

_TOO_SLOW = "Raise `limits.command_seconds`. If a hang is the agent's fault, start with `timeout 10`."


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
        done = context.container.guest.inspect.command(self.command, context.seconds)
        if done.timed_out:
            raise CutShort(f"the command ran for more than {context.seconds:g} seconds", mend=_TOO_SLOW)
        if done.exit_code:
            fault = f"expected exit code 0, got {done.exit_code}"
            said = (done.output[-600:] + done.errors[-600:]).strip()
            if said:
                fault += f": {brief(said, 1300)}"
            raise Failure(fault)
        if done.dropped and self.matchers:
            raise CutShort("the command printed too much to read whole", mend="Make it print less.")
        return Output(done.output.removesuffix("\n"))
