"""Checks all of a suite that can be checked without Docker."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.files.document import read_yaml
from cleanstage.files.fields import Frozen
from cleanstage.suite.lint.inputs import as_warnings, parse_python_files, passed_over, read_seeds
from cleanstage.suite.loading import private_paths
from cleanstage.suite.loading.load import load_with_warnings
from cleanstage.suite.model import Suite


class Validation(Frozen):
    ok: bool = True
    name: str
    path: Path
    tasks: list[str]
    agents: list[str]
    seeds: list[Path]
    """The seeds that were read. PostgreSQL's scripts are split into statements, which only a bake runs."""
    warnings: list[str]


def validate(path: str | os.PathLike[str]) -> Validation:
    """Loads the suite, reads its seeds, and parses its Python files. A fault is an `InputError`."""
    suite, located = load_with_warnings(path)
    warnings = _check_gate(suite) if suite.gate else []
    parse_python_files(suite, suite.tasks)
    seeds = read_seeds(suite)
    located = chain(located, passed_over(suite), private_paths.left_out(suite, suite.tasks))
    return Validation(
        name=suite.name,
        path=suite.path,
        tasks=[task.id for task in suite.tasks],
        agents=list(suite.agents),
        seeds=seeds,
        warnings=[*warnings, *as_warnings(list(located)), *_risks(suite)],
    )


def _check_gate(suite: Suite) -> list[str]:
    from cleanstage.runs.gate_plan import check_plan

    try:
        return check_plan(suite.gate, suite.tasks, suite.tasks)
    except InputError as error:
        raise read_yaml(suite.path)[0].error(error.cause, error.mend or "Correct it.", "gate") from None


def _risks(suite: Suite) -> Iterator[str]:
    lacking = {
        "no `reference`, so nothing shows that a pass is possible": [
            task.id for task in suite.tasks if task.reference is None
        ],
        "a simulated user and no model for it, so only scripts can run. Add an agent `user`": [
            task.id
            for task in suite.tasks
            if task.user and task.user.model == "user" and "user" not in suite.agents
        ],
        "a check of the state and no `may_change` or `reference`, so no agent that can write will start": [
            task.id for task in suite.tasks if task.allows_unknown
        ],
    }
    for what, ids in lacking.items():
        if ids:
            yield f"{_tasks_have(len(ids))} {what}: {', '.join(ids[:5])}{', …' if len(ids) > 5 else ''}"
    worlds = [suite.world_of(task) for task in suite.tasks]
    if count := sum(world.root for world in worlds):
        yield f"{_tasks_have(count)} an agent that is root, and so trials that are open to tampering."
    if count := sum(world.network for world in worlds):
        yield f"{_tasks_have(count)} the network, where state can outlive a trial."


def _tasks_have(count: int) -> str:
    return "1 task has" if count == 1 else f"{count:,} tasks have"
