"""What a swap concludes, on a bench that plays no container."""

import itertools
from contextlib import contextmanager

from cleanstage.controls.leaks import Inquiry
from cleanstage.controls.moves import Move
from cleanstage.stores.changes import Change
from cleanstage.suite.agents import Agent
from cleanstage.suite.load import load
from cleanstage.trial.record import Record
from tests.support.desk import SOUND, desk_suite


class LockingBench:
    """`victim` logs the time, and fails anywhere after `locker` in the same order."""

    def __init__(self, suite, clock):
        self.suite, self.clock, self.before = suite, clock, None

    @contextmanager
    def staged(self, _isolation):
        staged = LockingBench(self.suite, self.clock)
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
    inquiry = Inquiry(LockingBench(suite, itertools.count()), "shared", (moves, moves))
    inquiry.play([idler, victim, locker])
    inquiry.play([locker, idler, victim])
    inquiry.conclude()
    assert [(leak.polluter, leak.victim, leak.effect) for leak in inquiry.leaks] == [
        ("a/locker", "a/victim", "inherited failure")
    ]
