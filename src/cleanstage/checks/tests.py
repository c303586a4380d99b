"""The whole check `tests`: files that the agent never saw, and a command that runs them."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, PositiveFloat, field_validator

from cleanstage.checks.check import Check
from cleanstage.checks.result import Match
from cleanstage.errors import CutShort, ScorerError
from cleanstage.files.fields import LONGEST, Frozen, SuitePath

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext

FOLDER = "/tests"
REWARDS = "/logs/verifier"
_NOTHING = bytes(10240)  # a tar file without entries
_TAIL = 1500
_TOO_SLOW = "Raise their `seconds`. Where a hang is the agent's fault, put `timeout` in front of the command."
_NO_REWARD = f"Have them write a number to {REWARDS}/reward.txt, or an object of numbers to reward.json."


class Tests(Frozen):
    """Tests that enter the container only after the agent has settled."""

    keeps_credentials: ClassVar[bool] = True

    files: SuitePath
    """A file or folder. It becomes /tests."""
    command: str
    reward: bool = False
    """Whether the verdict is the reward that the command leaves in /logs/verifier, not its exit code."""
    seconds: PositiveFloat | None = Field(default=None, le=LONGEST)
    """The command's time. The default is `limits.command_seconds`."""

    @field_validator("command")
    @classmethod
    def _runs_something(cls, command: str) -> str:
        if not command.strip():
            raise ValueError("an empty command would always pass. Give the command that runs the tests")
        return command


class TestsCheck(Check):
    kind = "tests"
    needs_task = True
    only_at_end = True
    order = 3

    tests: Tests

    @property
    def container_files(self) -> list[Path]:
        return [self.tests.files]

    def verdict(self, context: CheckContext) -> Match:
        tests, guest = self.tests, context.container.guest
        seconds = tests.seconds or context.seconds
        # Both folders are made anew, so nothing that the agent put there is left.
        guest.files.unpack(context.assets[tests.files], FOLDER, mode=0o755)
        if tests.reward:
            guest.files.unpack(_NOTHING, REWARDS, user="root" if context.has_root else "agent", mode=0o755)
        # A fresh home would guard nothing against root, and would hide work that a task asked for there.
        home = "export HOME=/root; " if context.has_root else ""
        done = guest.inspect.command(home + tests.command, seconds)
        guest.files.unpack(_NOTHING, FOLDER, mode=0o755)

        printed = "\n".join(filter(None, (text[-_TAIL:].strip() for text in (done.output, done.errors))))
        printed = f"\n{printed}" if printed else ""
        if done.timed_out:
            raise CutShort(f"the tests ran for more than {seconds:g} seconds{printed}", mend=_TOO_SLOW)
        if not tests.reward:
            return Match(done.exit_code == 0, f"exit code {done.exit_code}{printed}")
        rewards = _read_rewards(context)
        if not rewards:
            cause = f"the tests left no reward (exit code {done.exit_code}){printed}"
            raise ScorerError(cause, mend=_NO_REWARD)
        deciding = [rewards["reward"]] if "reward" in rewards else rewards.values()
        listed = ", ".join(f"{name} {value:g}" for name, value in rewards.items())
        return Match(all(value >= 1 for value in deciding), listed + printed)


def _read_rewards(context: CheckContext) -> dict[str, float]:
    from cleanstage.container.guest.inspect import FileText

    for name in ("reward.json", "reward.txt"):
        found = context.container.guest.inspect.file(f"{REWARDS}/{name}")
        if isinstance(found, FileText):
            return _parse(found.text, is_json=name.endswith(".json"))
    return {}


def _parse(text: str, *, is_json: bool) -> dict[str, float]:
    try:
        written: Any = json.loads(text) if is_json else text
        pairs = written.items() if isinstance(written, dict) else [("reward", written)]
        rewards = {name: float(value) for name, value in pairs}
    except (ValueError, TypeError, OverflowError, RecursionError):
        return {}
    return rewards if all(map(math.isfinite, rewards.values())) else {}
