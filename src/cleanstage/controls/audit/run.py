"""The audit: scripted agents whose right verdict is known test the suite's checks and its isolation."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from cleanstage.controls.audit.cache import Cache
from cleanstage.controls.audit.checklist import checklist
from cleanstage.controls.audit.idle_globs import with_idle_globs
from cleanstage.controls.folder import output_folder
from cleanstage.controls.results import CONTROLS, Audit, Control, TaskAudit
from cleanstage.controls.runner import discard, open_runner, refuse_live_services
from cleanstage.errors import InputError
from cleanstage.runs.manifest import Selection
from cleanstage.runs.plan import as_list, named
from cleanstage.runs.schedule import check_options
from cleanstage.suite.loading.load import load
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.trial.record import Isolation, Record
from cleanstage.watcher import SILENT, Watcher

MUTANTS = 16


def audit(
    suite: Suite | str | os.PathLike[str],
    *,
    tasks: Sequence[str] = (),
    controls: Iterable[str] = (),
    mutants: int | None = MUTANTS,
    strict: bool = False,
    judge: bool = False,
    isolation: Isolation = "container",
    cache: bool = True,
    jobs: int | None = None,
    ray: str | None = None,
    out: str | os.PathLike[str] | None = None,
    watcher: Watcher = SILENT,
) -> Audit:
    """Audits the tasks that match the globs, with the controls named. Left empty, both mean all.

    `mutants` is the most to try for a task, or None for all. With `judge`, judges are called, at
    a model's cost. `out` is a folder for the result and the record of every trial played.
    """
    began = time.monotonic()
    suite = suite if isinstance(suite, Suite) else load(Path(suite))
    selected, chosen = named(suite, Selection(tasks=as_list(tasks))), _chosen(controls)
    if mutants is not None and mutants < 1:
        raise InputError("the number of mutants must be at least 1", mend="Choose controls with --control.")
    if isolation != "container" and "order" not in chosen:
        raise InputError(f"only `order` reads --isolation {isolation}", mend="Add --control order.")
    check_options(isolation, jobs, ray)
    refuse_live_services(suite, selected)
    with output_folder(out) as folder:
        audits = audit_tasks(
            suite,
            selected,
            chosen,
            mutants=mutants,
            judge=judge,
            isolation=isolation,
            cache=cache,
            jobs=jobs,
            ray=ray,
            keep=folder.keep,
            watcher=watcher,
        )
        result = Audit(
            suite=suite.name,
            isolation=isolation,
            strict=strict,
            tasks=with_idle_globs(suite, audits),
            checklist=checklist(suite, audits),
            seconds=round(time.monotonic() - began, 3),
        )
        folder.finish("audit", result.document())
    return result


def _chosen(names: Iterable[str]) -> list[Control]:
    names = {name.strip() for written in as_list(names) for name in written.split(",")}
    if unknown := sorted(names.difference(CONTROLS)):
        raise InputError(f"there is no control {unknown[0]!r}", mend=f"Choose among {', '.join(CONTROLS)}.")
    return [control for control in CONTROLS if control in names or not names]


def audit_tasks(
    suite: Suite,
    tasks: Sequence[Task],
    controls: Collection[Control],
    *,
    mutants: int | None = MUTANTS,
    judge: bool = False,
    isolation: Isolation = "container",
    cache: bool = True,
    jobs: int | None = None,
    ray: str | None = None,
    keep: Callable[[Record], None] = discard,
    watcher: Watcher = SILENT,
) -> list[TaskAudit]:
    """Takes what it can from the cache, and needs Docker only for the rest."""
    store = Cache(suite)
    # A judge is an outside service, and under a broken isolation one task's result rests on the others.
    alone = not judge and isolation == "container"
    keys = {task.id: store.key(task, [sorted(controls), mutants]) if alone else None for task in tasks}
    results = {task.id: found for task in tasks if cache and (found := store.get(keys[task.id]))}
    if fresh := [task for task in tasks if task.id not in results]:
        from cleanstage.controls.audit.rounds import play_rounds

        with open_runner(suite, fresh, {}, jobs=jobs, ray=ray, keep=keep, watcher=watcher) as runner:
            for result in play_rounds(runner, fresh, controls, mutants, judge, isolation):
                results[result.task] = result
                store.put(keys[result.task], result)
    return [results[task.id] for task in tasks]
