"""The demo's four scenes. Each is a refund and then a no-op, as real trials."""

import secrets
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from cleanstage.errors import EnvironmentFailure
from cleanstage.files.fields import Frozen
from cleanstage.models.gateway import Gateway
from cleanstage.runs.schedule import run_trials
from cleanstage.stores.changes import Change
from cleanstage.suite.loading.load import load
from cleanstage.trial.preparing.preparer import Preparer
from cleanstage.trial.record import Isolation, Record, Status
from cleanstage.watcher import SILENT, Watcher

SUITE = Path(__file__).parent / "suite"
_ORDER, _RECEIPT = "postgres/orders/o1", "files/receipts/o1.txt"


class _Plan(NamedTuple):
    title: str
    isolation: Isolation
    start_check: bool
    noop: tuple[str, bool, Status]
    """What the title says of the no-op: the order that it finds, whether a receipt too, and its status."""


_PLANS = (
    _Plan("On shared state, doing nothing passes", "shared", False, ("refunded", True, "pass")),
    _Plan("The start check catches that", "shared", True, ("refunded", True, "invalid_start")),
    _Plan(
        "A database rollback restores the order, but leaves the receipt",
        "rollback",
        True,
        ("paid", True, "invalid_start"),
    ),
    _Plan(
        "With a container for each trial, only the refund passes", "container", True, ("paid", False, "fail")
    ),
)


class State(Frozen):
    order: str
    receipt: bool

    def after(self, changes: list[Change]) -> "State":
        ends = {change.path: change.after for change in changes}
        order = (ends.get(_ORDER) or {"status": self.order})["status"]
        return State(order=order, receipt=ends[_RECEIPT] is not None if _RECEIPT in ends else self.receipt)


class DemoTrial(Frozen):
    agent: Literal["refund", "no-op"]
    container: str | None
    before: State
    after: State | None
    """None where the agent was not let in."""
    status: Status


class DemoScene(Frozen):
    title: str
    isolation: Isolation
    trials: list[DemoTrial]
    as_told: bool


class Story(Frozen):
    prompt: str
    scenes: list[DemoScene]
    first_start: str | None
    last_start: str | None
    """The fingerprints of the first trial's start and of the last one's, which are both fresh."""

    @property
    def seed_unchanged(self) -> bool:
        return self.first_start is not None and self.first_start == self.last_start

    @property
    def ok(self) -> bool:
        return self.seed_unchanged and all(scene.as_told for scene in self.scenes)


def demo(watcher: Watcher = SILENT) -> Story:
    suite, run_id = load(SUITE), f"demo-{secrets.token_hex(6)}"
    [task] = suite.tasks
    played: list[list[Record]] = []
    with Gateway() as gateway:
        for plan in _PLANS:
            preparer = Preparer(suite, run_id, watcher=watcher, start_check=plan.start_check)
            specs = [preparer.spec(task, agent) for agent in ("reference", "noop")]
            watcher.doing(f"Scene {len(played) + 1} of {len(_PLANS)}")
            with closing(run_trials(specs, isolation=plan.isolation, jobs=1, gateway=gateway)) as records:
                played.append([_usable(record) for record in records])
    first, last = played[0][0], played[-1][-1]
    # What the first refund found in the order's row is the seed, as read from the database.
    row = next((change.before for change in first.changes if change.path == _ORDER), None) or {}
    seed = State(order=row.get("status", "unknown"), receipt=False)
    return Story(
        prompt=task.prompt or "",
        scenes=[_scene(plan, records, seed) for plan, records in zip(_PLANS, played, strict=True)],
        first_start=first.start_fingerprint,
        last_start=last.start_fingerprint,
    )


def _usable(record: Record) -> Record:
    if not record.scored and record.status != "invalid_start":
        raise EnvironmentFailure(
            f"a trial of the demo failed: {record.detail}", mend="Run `cleanstage doctor`."
        )
    return record


def _scene(plan: _Plan, records: list[Record], seed: State) -> DemoScene:
    trials = [
        DemoTrial(
            agent="no-op" if record.agent == "noop" else "refund",
            container=record.container,
            before=seed.after(record.inherited),
            after=seed.after(record.inherited + record.changes) if record.scored else None,
            status=record.status,
        )
        for record in records
    ]
    refund, noop = trials
    as_told = refund.status == "pass" and (noop.before.order, noop.before.receipt, noop.status) == plan.noop
    return DemoScene(title=plan.title, isolation=plan.isolation, trials=trials, as_told=as_told)
