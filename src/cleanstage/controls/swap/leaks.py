"""From the trials of a swap to named leaks.

What a start inherits is proof by itself. A changed outcome is only a suspicion, as an agent may be
random: it must come back whenever the same calls are played in the same order.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from cleanstage.controls.blame import blame
from cleanstage.controls.results import UNKNOWN_POLLUTER, Effect, Leak
from cleanstage.controls.runner import ControlRunner
from cleanstage.controls.states import States
from cleanstage.controls.swap.moves import Move, Observation, verdict
from cleanstage.controls.verdicts import bad_start
from cleanstage.runs.wording import listing
from cleanstage.stats.significance import fisher, holm
from cleanstage.suite.agents import Agent
from cleanstage.trial.record import Isolation, Record

REPLAYS = 5
FRESH_RUNS = 10
# A real leak moves a verdict nearly every time, so a strict level costs little power.
LEVEL = 0.005

_Same = Callable[[Record, Record], bool]


class LeakSearch:
    def __init__(
        self, runner: ControlRunner, isolation: Isolation, moves: tuple[list[Move], list[Move]]
    ) -> None:
        self._runner = runner
        self._isolation: Isolation = isolation
        self._moves = moves
        self._orders: list[list[Observation]] = []
        self._alone: dict[str, Record] = {}
        self._leaks: dict[tuple[str, str], Leak] = {}
        self.invalid_starts: dict[str, str] = {}
        self.errors: dict[str, str] = {}
        self.random: set[str] = set()
        tasks = [move.task for move in moves[0] if runner.suite.world_of(move.task).external]
        # An external service cannot be reset. A no-op, which is never random, stands watch over it.
        self._watch = {task.id: Move("noop", task, Agent(script=[]), []) for task in tasks}
        self._timeline: list[Observation] = []
        self._calm = {name: self._run(runner, move) for name, move in self._watch.items()}
        for name, record in self._calm.items():
            if record.status == "pass":
                detail = (
                    "A no-op passes before any trial: an earlier run's state is left, or the checks are weak."
                )
                self._add(
                    None, self._watch[name], self._services(self._watch[name]), "inherited pass", detail
                )

    @property
    def leaks(self) -> list[Leak]:
        return sorted(self._leaks.values(), key=lambda leak: not leak.effect.startswith("inherited"))

    def play(self, moves: Sequence[Move], *, watch: bool = False) -> list[Observation]:
        """One order, from the seed."""
        observations: list[Observation] = []
        with self._runner.staged(self._isolation) as runner:
            for move in moves:
                watched = watch and move.task.id in self._calm
                if watched:
                    self._look(move, None)
                observations.append(Observation(move, self._run(runner, move), tuple(observations)))
                if watched:
                    self._look(move, move)
        self._orders.append(observations)
        return observations

    def conclude(self) -> None:
        seen = [observation for order in self._orders for observation in order if observation.record.scored]
        for observation in seen:
            if not observation.after or self._isolation == "container":
                self._note_start(observation)
        self._from_starts()
        sealed = [observation for observation in seen if observation.move.task.id not in self._watch]
        self._confirm_by_replay([observation for observation in sealed if observation.move.replayable])
        self._confirm_by_fresh_runs(
            [observation for observation in sealed if not observation.move.replayable]
        )
        self._confirm_external([s for s in seen if s.move.task.id in self._watch and s.move.replayable])
        self.random -= {leak.victim for leak in self._leaks.values()}

    def _run(self, runner: ControlRunner, move: Move) -> Record:
        if move.calls is None:
            record = runner.play(move.task, move.name, move.agent)
        else:
            record = runner.play(move.task, move.name, move.calls, privileged=move.name == "reference")
        if not record.scored:
            self.errors[str(move)] = f"{record.status}: {record.detail}"
        if move.task.id in self._watch:
            self._timeline.append(Observation(move, record))
        return record

    def _after(self, prefix: Sequence[Observation], move: Move) -> Record:
        with self._runner.staged(self._isolation) as runner:
            for earlier in prefix:
                self._run(runner, earlier.again())
            return self._run(runner, move)

    def _by_itself(self, observation: Observation) -> Record:
        if observation.key not in self._alone:
            self._alone[observation.key] = self._run(self._runner, observation.again())
            if fault := bad_start(self._alone[observation.key]):
                self.invalid_starts[observation.move.task.id] = fault
        return self._alone[observation.key]

    def _add(
        self, polluter: Move | None, victim: Move, paths: list[str], effect: Effect, detail: str
    ) -> None:
        pair = (str(polluter or UNKNOWN_POLLUTER), str(victim))
        if known := self._leaks.get(pair):
            paths = known.paths + paths
            if known.effect.startswith("inherited"):
                effect, detail = known.effect, known.detail
        leak = Leak(polluter=pair[0], victim=pair[1], paths=sorted(set(paths)), effect=effect, detail=detail)
        self._leaks[pair] = leak

    def _services(self, move: Move) -> list[str]:
        return [f"external/{name}" for name in self._runner.suite.world_of(move.task).external]

    def _note_start(self, observation: Observation) -> None:
        task = observation.move.task.id
        first = (
            next(s for s in self._timeline if s.move.task.id == task) if task in self._watch else observation
        )
        if fault := bad_start(first.record):
            self.invalid_starts[task] = fault

    def _look(self, move: Move, polluter: Move | None) -> None:
        """Plays the watch of a task, before a live trial and after it."""
        task = move.task.id
        last = self._timeline[-1]
        if polluter is None and last.move is self._watch[task]:
            return
        calm, now = self._calm[task], self._run(self._runner, self._watch[task])
        if not (calm.scored and now.scored) or verdict(now) == verdict(calm):
            return
        self._calm[task] = now
        others = [other for moves in self._moves for other in moves if other.task.id == task]
        victim = next((other for other in others if other.name != move.name), move) if polluter else move
        detail = "A no-op in a fresh container now gets another result, so state outlives the trial."
        self._add(polluter, victim, self._services(move), _effect(calm, now, "changed start"), detail)

    def _from_starts(self) -> None:
        histories = [(order, False) for order in self._orders] + [(self._timeline, True)]
        for history, outside in histories:
            for observation, left in zip(history, blame([seen.record for seen in history]), strict=True):
                for at, paths in left.items():
                    paths = [path for path in paths if path.startswith("external/") == outside]
                    watching = observation.move is self._watch.get(observation.move.task.id)
                    if paths and not watching and observation.move.task.id not in self.invalid_starts:
                        polluter = None if at is None else history[at].move
                        detail = "It starts with what the other left."
                        self._add(polluter, observation.move, paths, "changed start", detail)

    def _confirm_by_replay(self, seen: Sequence[Observation]) -> None:
        for observation in seen:
            if not observation.after:
                self._alone.setdefault(observation.key, observation.record)
        settled: set[str] = set()
        # A time or a generated id varies every end state, and must not hide a later change of verdict.
        ends_compared: set[str] = set()
        for observation in sorted(seen, key=lambda observation: len(observation.after)):
            move, record, alone = observation.again(), observation.record, self._by_itself(observation)
            if str(move) in settled or not alone.scored:
                continue
            states = States([*self._runner.suite.ignore, *move.task.ignore])
            if alone.status != record.status or (not record.inherited and verdict(alone) != verdict(record)):
                same: _Same = _same_verdict
                settled.add(str(move))
            elif str(move) not in ends_compared and not record.inherited and not states.same(alone, record):
                same = states.same
                ends_compared.add(str(move))
            else:
                continue
            # Once a leak is certain there is no false alarm left to raise, only its effects to tell.
            if not self._recurs(observation, alone, same, 1 if self._leaks else REPLAYS):
                self.random |= {str(move)} if same is _same_verdict else set()
                continue
            polluter = self._polluter(observation, same)
            left = blame([*(earlier.record for earlier in observation.after), record])[-1]
            paths = [
                p for at in left if at is not None and observation.after[at] is polluter for p in left[at]
            ]
            detail = (
                f"With the same calls it is a {alone.status} alone, and a {record.status} after the other."
            )
            if alone.status == record.status:
                detail = "With the same calls it ends otherwise than it does alone."
            if not paths:
                detail += " The cause is in no tracked store."
            effect = _effect(alone, record, "changed end state")
            self._add(polluter.move if polluter else None, move, paths, effect, detail)

    def _recurs(self, observation: Observation, alone: Record, same: _Same, times: int) -> bool:
        move = observation.again()
        if not all(same(self._run(self._runner, move), alone) for _ in range(times)):
            return False
        return all(same(self._after(observation.after, move), observation.record) for _ in range(times))

    def _polluter(self, victim: Observation, same: _Same) -> Observation | None:
        """Replays the pair, then bisects what came before."""

        def spoils(prefix: Sequence[Observation]) -> bool:
            return same(self._after(prefix, victim.again()), victim.record)

        before = victim.after
        if len(before) <= 1 or spoils(before[-1:]):
            return before[-1] if before else None
        harmless, enough = 0, len(before)
        while enough - harmless > 1:
            middle = (harmless + enough) // 2
            harmless, enough = (harmless, middle) if spoils(before[:middle]) else (middle, enough)
        return before[enough - 1]

    def _confirm_by_fresh_runs(self, seen: Sequence[Observation]) -> None:
        """For agents that cannot be replayed: fresh runs alone and after the suspect, and Fisher's test."""
        by_move = defaultdict(list)
        for observation in seen:
            by_move[str(observation.move)].append(observation)
        tests = []
        for name, observations in by_move.items():
            earliest, *others = sorted(observations, key=lambda s: (len(s.record.inherited), len(s.after)))
            odd = next((s for s in others if s.after and s.record.status != earliest.record.status), None)
            if odd:
                self.random.add(name)
                tests.append((earliest, odd, self._fisher(odd)))
        for (earliest, odd, _), p in zip(tests, holm([test[2] for test in tests]), strict=True):
            if p <= LEVEL:
                detail = (
                    f"{FRESH_RUNS} fresh runs alone and {FRESH_RUNS} after the other differ (p = {p:.2g})."
                )
                effect = _effect(earliest.record, odd.record, "changed end state")
                self._add(odd.after[-1].move, odd.move, [], effect, detail)

    def _fisher(self, odd: Observation) -> float:
        after = alone = 0
        for left in reversed(range(FRESH_RUNS)):
            after += self._after(odd.after[-1:], odd.move).status == odd.record.status
            alone += self._run(self._runner, odd.move).status == odd.record.status
            if fisher(after + left, FRESH_RUNS, alone, FRESH_RUNS) > LEVEL:
                return 1
        return fisher(after, FRESH_RUNS, alone, FRESH_RUNS)

    def _confirm_external(self, seen: Sequence[Observation]) -> None:
        """There is no going back to before the leak, so the new verdict must at least have come to stay."""
        by_calls = defaultdict(list)
        for observation in seen:
            by_calls[observation.key].append(observation)
        for first, *later in by_calls.values():
            odd = next((s for s in later if s.record.status != first.record.status), None)
            if odd is None:
                continue
            move = odd.again()
            stays = all(s.record.status == odd.record.status for s in later[later.index(odd) :])
            if stays and all(
                self._run(self._runner, move).status == odd.record.status for _ in range(2 * REPLAYS)
            ):
                acted = [s.move for s in self._timeline[: self._place(odd)] if s.again().acts]
                suspects = {str(suspect): suspect for suspect in acted}
                detail = f"The same calls went from {first.record.status} to {odd.record.status} for good."
                polluter = acted[0] if len(suspects) == 1 else None
                detail += "" if polluter else f" Suspects: {listing(list(suspects))}."
                effect = _effect(first.record, odd.record, "changed start")
                self._add(polluter, move, self._services(move), effect, detail)
            else:
                self.random.add(str(move))

    def _place(self, observation: Observation) -> int:
        return next(at for at, seen in enumerate(self._timeline) if seen.record is observation.record)


def _same_verdict(one: Record, other: Record) -> bool:
    return verdict(one) == verdict(other)


def _effect(alone: Record, now: Record, otherwise: Effect) -> Effect:
    if alone.status == now.status:
        return otherwise
    return "inherited pass" if now.status == "pass" else "inherited failure"
