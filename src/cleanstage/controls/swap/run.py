"""The order swap: two agents in both orders, and the tasks in many, to name what leaks between trials."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from cleanstage.controls.folder import output_folder
from cleanstage.controls.results import Swap
from cleanstage.controls.runner import ControlRunner, open_runner, refuse_live_services
from cleanstage.controls.swap.leaks import LeakSearch
from cleanstage.controls.swap.moves import Move, Observation
from cleanstage.controls.swap.williams import williams
from cleanstage.errors import InputError
from cleanstage.runs.manifest import Selection
from cleanstage.runs.plan import as_list, select
from cleanstage.suite.agents import resolve
from cleanstage.suite.loading.load import load
from cleanstage.suite.model import Suite
from cleanstage.trial.record import Isolation
from cleanstage.watcher import SILENT, Watcher

PERMUTATIONS = 8


def swap(
    suite: Suite | str | os.PathLike[str],
    agents: Sequence[str],
    *,
    tasks: Sequence[str] = (),
    permutations: int = PERMUTATIONS,
    isolation: Isolation = "container",
    out: str | os.PathLike[str] | None = None,
    watcher: Watcher = SILENT,
) -> Swap:
    """Runs A→B and B→A on the tasks that match the globs, then up to `permutations` orders of the tasks.

    A model is called in the first two orders only. The others play its recorded calls again.
    """
    suite = suite if isinstance(suite, Suite) else load(Path(suite))
    if len(agents := as_list(agents)) != 2:
        raise InputError(f"a swap takes two agents, not {len(agents)}", mend="Give --agent A --agent B.")
    if permutations < 0:
        raise InputError("the number of permutations cannot be negative", mend="Give 0 or more.")
    selected, notes = select(suite, Selection(tasks=as_list(tasks)))
    resolved = {name: resolve(suite.agents, name) for name in agents}
    refuse_live_services(suite, selected)
    a, b = ([Move(name, task, resolved[name]) for task in selected] for name in agents)
    rows = williams(len(selected))[:permutations] if len(selected) > 1 else []
    with (
        output_folder(out) as folder,
        open_runner(suite, selected, resolved, keep=folder.keep, watcher=watcher) as runner,
    ):
        search = LeakSearch(runner, isolation, (a, b))
        first = _both_orders(runner, search, a, b)
        orders = 2
        for name in dict.fromkeys(agents):
            again = [first[name, task.id].again() for task in selected]
            # An agent that calls nothing leaves nothing, in any order.
            for row in rows if any(move.acts for move in again) else ():
                orders += 1
                watcher.doing(f"Order {orders}: the tasks of {name}, permuted")
                search.play([again[at] for at in row])
        watcher.doing("Comparing starts, changes and verdicts")
        search.conclude()
        result = Swap(
            suite=suite.name,
            agents=agents,
            isolation=isolation,
            tasks=[task.id for task in selected],
            orders=orders,
            trials=runner.trials,
            leaks=search.leaks,
            invalid_starts=search.invalid_starts,
            random=sorted(search.random),
            errors=search.errors,
            notes=[note.partition(" --")[0] for note in notes] + _coverage(rows, len(selected)),
        )
        folder.finish("swap", result.document())
    return result


def _both_orders(
    runner: ControlRunner, search: LeakSearch, a: list[Move], b: list[Move]
) -> dict[tuple[str, str], Observation]:
    """Returns each agent's trials from the order in which it went first."""
    first: dict[tuple[str, str], Observation] = {}
    for lead, follow in ((a, b), (b[::-1], a[::-1])):
        runner.watcher.doing(f"{lead[0].name} → {follow[0].name}")
        observations = search.play(
            [move for pair in zip(lead, follow, strict=True) for move in pair], watch=True
        )
        first |= {(seen.move.name, seen.move.task.id): seen for seen in observations[::2]}
    return first


def _coverage(rows: list[list[int]], tasks: int) -> list[str]:
    pairs, possible = len({pair for row in rows for pair in itertools.pairwise(row)}), tasks * (tasks - 1)
    if pairs == possible:
        return []
    return [
        f"The permutations put {pairs} of {possible} ordered pairs of tasks side by side. "
        f"--permutations {tasks + tasks % 2} covers all."
    ]
