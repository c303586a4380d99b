"""Checks all of a suite that can be checked without Docker."""

import ast
import os
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.files.document import read_yaml
from cleanstage.files.fields import Frozen
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.python_source import parse_python
from cleanstage.files.tables import read_table
from cleanstage.suite.loading import private_paths
from cleanstage.suite.loading.load import load_with_warnings
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.suite.world import World

_MAX_DOUBTS = 10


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
    suite, doubts = load_with_warnings(path)
    warnings = _check_gate(suite) if suite.gate else []
    parse_python_files(suite, suite.tasks)
    seeds = _read_seeds(suite)
    doubts = chain(doubts, passed_over(suite), private_paths.left_out(suite, suite.tasks))
    return Validation(
        name=suite.name,
        path=suite.path,
        tasks=[task.id for task in suite.tasks],
        agents=list(suite.agents),
        seeds=seeds,
        warnings=[*warnings, *as_warnings(list(doubts)), *_warnings(suite)],
    )


def _check_gate(suite: Suite) -> list[str]:
    from cleanstage.results.gate import check_plan

    try:
        return check_plan(suite.gate, suite.tasks, suite.tasks)
    except InputError as error:
        raise read_yaml(suite.path)[0].error(error.cause, error.mend or "Correct it.", "gate") from None


def _read_seeds(suite: Suite) -> list[Path]:
    """Tasks that share a seed have it read once. A reader is imported only for a world that needs it."""
    worlds = _worlds(suite)
    read: list[Path] = []
    for store in ("postgres", "memory", "index", "mail"):
        for seed in dict.fromkeys(seed for world in worlds for seed in getattr(world, store) or ()):
            deque(_read(store, seed, suite.private_paths), maxlen=0)
            read.append(seed)
    # In these stores a seed builds on those before it.
    for seeds in dict.fromkeys(tuple(world.payments) for world in worlds if world.payments):
        from cleanstage.stores.payments import seeds as payments

        payments.read(list(seeds))
        read += seeds
    for seeds in dict.fromkeys(tuple(seeds) for world in worlds for seeds in world.sqlite.values()):
        from cleanstage.stores.sqlite import seeds as sqlite

        with tempfile.TemporaryDirectory() as folder:
            sqlite.build(list(seeds), Path(folder, "database"), suite.private_paths)
        read += seeds
    return list(dict.fromkeys(read))


def _read(store: str, seed: Path, private_paths: PrivatePaths) -> Iterable[object]:
    if store == "postgres":
        return _read_postgres(seed, private_paths)
    if store == "memory":
        from cleanstage.stores.memory import seeds as memory

        return memory.read(seed)
    from cleanstage.stores.index import seeds as documents
    from cleanstage.stores.mail import seeds as mail

    return documents.read(seed, private_paths) if store == "index" else mail.read(seed, private_paths)


def _read_postgres(seed: Path, private_paths: PrivatePaths) -> Iterator[object]:
    from cleanstage.stores.databases.sources import sources
    from cleanstage.stores.postgres import psql

    for kind, file in sources([seed], private_paths):
        if kind == "sqlite":
            raise InputError("this is a SQLite database", file=file, mend="List it under `sqlite`.")
        if kind == "script":
            yield from psql.statements(psql.script_lines(file), file)
        elif kind == "table":
            yield from read_table(file).rows()


def passed_over(suite: Suite) -> Iterator[InputError]:
    lists = (seeds for world in _worlds(suite) for seeds in (world.postgres or (), *world.sqlite.values()))
    if folders := [seed for seed in dict.fromkeys(chain.from_iterable(lists)) if seed.is_dir()]:
        from cleanstage.stores.databases.sources import passed_over as not_loaded

        for path in not_loaded(folders, suite.private_paths):
            mend = "Save it as SQL, CSV or JSON, list it as a seed of its own, or move it out."
            yield InputError("it is in a seed's folder, but is not loaded", mend=mend, file=path)


def _worlds(suite: Suite) -> list[World]:
    return [suite.world, *(suite.world_of(task) for task in suite.tasks if task.world)]


def parse_python_files(suite: Suite, tasks: Sequence[Task]) -> None:
    functions = [check.python for task in tasks for check in task.all_checks if check.python]
    files = [source.file for source in suite.tools if source.file] + [function.file for function in functions]
    texts = {file: _parse(file) for file in dict.fromkeys(files)}
    for function in functions:
        if function.function not in texts[function.file]:
            mend = "Define it, or correct the check that names it."
            raise InputError(f"there is no function `{function.function}`", mend=mend, file=function.file)


def _parse(file: Path) -> set[str]:
    """The names that the file defines or imports."""
    tree = parse_python(file)
    return {getattr(node, field, "") for node in ast.walk(tree) for field in ("name", "asname", "id")}


def as_warnings(doubts: list[InputError]) -> Iterator[str]:
    for doubt in doubts[:_MAX_DOUBTS]:
        yield str(doubt).replace("\nMend: ", ". ")
    if len(doubts) > _MAX_DOUBTS:
        yield f"There are {len(doubts) - _MAX_DOUBTS:,} more warnings like these."


def _warnings(suite: Suite) -> Iterator[str]:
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
