"""The whole check `tests`: files that the agent never saw, and a command that runs them."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleanstage.checks.check import Check
from cleanstage.checks.matching import Match
from cleanstage.checks.tests_config import Tests
from cleanstage.errors import CutShort, ScorerError

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext

FOLDER = "/tests"
REWARDS = "/logs/verifier"
_NOTHING = bytes(10240)  # a tar file without entries
_TAIL = 1500
_TOO_SLOW = "Raise their `seconds`. Where a hang is the agent's fault, put `timeout` in front of the command."
_NO_REWARD = f"Have them write a number to {REWARDS}/reward.txt, or an object of numbers to reward.json."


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
        tests, container = self.tests, context.container
        seconds = tests.seconds or context.seconds
        # Both folders are made anew, so nothing that the agent put there is left.
        container.unpack(context.assets[tests.files], FOLDER, mode=0o755)
        if tests.reward:
            container.unpack(_NOTHING, REWARDS, user="root" if context.world.root else "agent", mode=0o755)
        # A fresh home would guard nothing against root, and would hide work that a task asked for there.
        home = "export HOME=/root; " if context.world.root else ""
        done = container.call("inspect.command", seconds, command=home + tests.command, seconds=seconds)
        container.unpack(_NOTHING, FOLDER, mode=0o755)

        printed = "\n".join(filter(None, (done[stream][-_TAIL:].strip() for stream in ("output", "errors"))))
        printed = f"\n{printed}" if printed else ""
        if done["timed_out"]:
            raise CutShort(f"the tests ran for more than {seconds:g} seconds{printed}", mend=_TOO_SLOW)
        if not tests.reward:
            return Match(done["exit_code"] == 0, f"exit code {done['exit_code']}{printed}")
        rewards = _read_rewards(context)
        if not rewards:
            cause = f"the tests left no reward (exit code {done['exit_code']}){printed}"
            raise ScorerError(cause, mend=_NO_REWARD)
        deciding = [rewards["reward"]] if "reward" in rewards else rewards.values()
        listed = ", ".join(f"{name} {value:g}" for name, value in rewards.items())
        return Match(all(value >= 1 for value in deciding), listed + printed)


def _read_rewards(context: CheckContext) -> dict[str, float]:
    for name in ("reward.json", "reward.txt"):
        text = context.container.call("inspect.file", path=f"{REWARDS}/{name}").get("text")
        if text is not None:
            return _parse(text, is_json=name.endswith(".json"))
    return {}


def _parse(text: str, *, is_json: bool) -> dict[str, float]:
    try:
        written: Any = json.loads(text) if is_json else text
        pairs = written.items() if isinstance(written, dict) else [("reward", written)]
        rewards = {name: float(value) for name, value in pairs}
    except (ValueError, TypeError, OverflowError, RecursionError):
        return {}
    return rewards if all(map(math.isfinite, rewards.values())) else {}
