"""What a swap concludes, on a runner that plays no container."""

import itertools
from contextlib import contextmanager

import pytest

from cleanstage.controls.swap.leaks import LeakSearch
from cleanstage.controls.swap.moves import Move
from cleanstage.stores.changes import Change
from cleanstage.suite.agents import Agent
from cleanstage.suite.loading.load import load
from cleanstage.suite.steps import Step
from cleanstage.trial.record import Record
from tests.support.desk import CLOSE, SOUND, WORLD, desk_suite


class LockingRunner:
    """`victim` logs the time, and fails anywhere after `locker` in the same order."""

    def __init__(self, suite, clock):
        self.suite, self.clock, self.before = suite, clock, None

    @contextmanager
    def staged(self, _isolation):
        staged = LockingRunner(self.suite, self.clock)
        staged.before = []
        yield staged

    def play(self, task, name, _script, **_):
        locked = task.id == "victim" and "locker" in (self.before or ())
        logged = [Change.between("postgres/log/1", None, {"at": next(self.clock)})] * (task.id == "victim")
        if self.before is not None:
            self.before.append(task.id)
        return Record(
            id="trial", task=task.id, agent=name, status="fail" if locked else "pass", changes=logged
        )


def test_an_end_state_that_always_varies_hides_no_leak_in_a_later_order(tmp_path):
    suite = load(desk_suite(tmp_path, *(SOUND | {"id": name} for name in ("locker", "idler", "victim"))))
    locker, idler, victim = moves = [Move("a", task, Agent(script=[]), []) for task in suite.tasks]
    search = LeakSearch(LockingRunner(suite, itertools.count()), "shared", (moves, moves))
    search.play([idler, victim, locker])
    search.play([locker, idler, victim])
    search.conclude()
    assert [(leak.polluter, leak.victim, leak.effect) for leak in search.leaks] == [
        ("a/locker", "a/victim", "inherited failure")
    ]


class ServiceRunner:
    """The agent gets the statuses given, one after the other. The no-op that watches notices nothing."""

    def __init__(self, suite, statuses):
        self.suite, self.statuses = suite, statuses

    @contextmanager
    def staged(self, _isolation):
        yield self

    def play(self, task, name, _script, **_):
        status = "fail" if name == "noop" else next(self.statuses)
        return Record(id="trial", task=task.id, agent=name, status=status)


@pytest.mark.parametrize(
    ("later", "leaks", "random"),
    [
        (["fail"], [("a/close", "a/close", ["external/notes"], "inherited failure")], set()),
        (["fail", "fail", "pass"], [], {"a/close"}),
        (["pass"], [], set()),
    ],
    ids=["for good", "for a while", "never"],
)
def test_with_an_external_service_a_new_verdict_is_a_leak_only_if_it_stays(tmp_path, later, leaks, random):
    world = WORLD | {"external": {"notes": {"address": "127.0.0.1:1", "disposable": True}}}
    suite = load(desk_suite(tmp_path, SOUND, world=world))
    moves = [Move("a", suite.tasks[0], Agent(script=[]), [Step.model_validate(CLOSE)])]
    runner = ServiceRunner(suite, itertools.chain(["pass"], itertools.cycle(later)))
    search = LeakSearch(runner, "container", (moves, moves))
    search.play(moves * 2, watch=True)
    search.conclude()
    assert [(leak.polluter, leak.victim, leak.paths, leak.effect) for leak in search.leaks] == leaks
    assert search.random == random
