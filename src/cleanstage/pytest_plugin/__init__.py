"""The pytest plugin. Every pytest run imports this file, so its work is imported only when a test asks."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cleanstage.controls.results import Audit
    from cleanstage.pytest_plugin.world import FreshWorld, Worlds


@pytest.fixture(scope="session")
def _cleanstage_worlds() -> Worlds:
    from cleanstage.pytest_plugin.world import Worlds

    return Worlds()


@pytest.fixture
def fresh_world(
    request: pytest.FixtureRequest, _cleanstage_worlds: Worlds
) -> Iterator[Callable[..., FreshWorld]]:
    """`fresh_world(SUITE, task=None)` starts a container from that suite's seed, for this test alone.

    A relative path starts at the test's own folder.
    """
    with contextlib.ExitStack() as started:

        def start(suite: str | os.PathLike[str], task: str | None = None) -> FreshWorld:
            return started.enter_context(_cleanstage_worlds.fresh(request.path.parent / suite, task))

        yield start


def audit_tests(suite: str | os.PathLike[str], **options: Any) -> Callable[..., None]:
    """`test_audit = audit_tests("suite", strict=True)` makes one test of each task's audit.

    A relative path starts at the calling file's folder. `options` are those of `cleanstage.audit`.
    The tasks whose tests pytest has selected are audited together, in the first of them.
    """
    from cleanstage.controls.audit.run import audit
    from cleanstage.runs.manifest import Selection
    from cleanstage.runs.plan import as_list, named
    from cleanstage.suite.loading.load import load

    loaded = load(Path(sys._getframe(1).f_globals.get("__file__", "")).parent / suite)
    tasks = named(loaded, Selection(tasks=as_list(options.get("tasks", ()))))

    @functools.cache
    def result(selected: tuple[str, ...]) -> Audit:
        return audit(loaded, **{**options, "tasks": selected})

    @pytest.mark.parametrize("task", [task.id for task in tasks])
    def test_audit(task: str, request: pytest.FixtureRequest) -> None:
        selected = tuple(
            str(item.callspec.params["task"])
            for item in request.session.items
            if isinstance(item, pytest.Function) and item.function is test_audit
        )
        faults = _faults(result(selected), task)
        if faults:
            from cleanstage.report.text import visible, without_ci_commands

            pytest.fail(without_ci_commands(visible("\n\n".join(faults))), pytrace=False)

    return test_audit


def _faults(audit: Audit, task: str) -> list[str]:
    from cleanstage.report.pages.controls import audit_cases

    # A failed point of the checklist puts every task in doubt.
    return [
        f"{case.group} ({case.outcome}): {case.detail}"
        for case in audit_cases(audit)
        if (case.name == task or case.group == "checklist") and case.outcome in ("failure", "error")
    ]
