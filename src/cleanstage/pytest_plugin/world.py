"""A trial in which a test plays the agent."""

import contextlib
import json
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cleanstage.checks.check import Check
from cleanstage.checks.evaluate import evaluate
from cleanstage.checks.reply import ReplyCheck
from cleanstage.checks.result import CheckResult
from cleanstage.errors import EnvironmentFailure, InputError, gravest
from cleanstage.files.explain import suggest
from cleanstage.guest.errors import ToolError
from cleanstage.messages import Message, ToolCall
from cleanstage.stores.changes import Change
from cleanstage.suite.loading.load import load
from cleanstage.suite.tasks import Task
from cleanstage.trial import life
from cleanstage.trial.preparing.preparer import Preparer
from cleanstage.trial.trial import Trial


class FreshWorld:
    def __init__(self, trial: Trial, *, has_task: bool) -> None:
        self._trial = trial
        self._has_task = has_task

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """Calls any built-in tool, or one of the suite's. Raises `ToolError` where an agent gets an error."""
        __tracebackhide__ = True
        trial = self._trial
        call = ToolCall(id=f"call_{len(trial.transcript)}", name=tool, arguments=arguments)
        trial.add(Message(role="assistant", calls=[call]))
        # Time at a debugger's prompt is no agent's.
        trial.meter.start()
        result = trial.call_tool(call)
        trial.add(result)
        if result.is_error:
            raise ToolError(result.content)
        if tool != "read_file":
            with contextlib.suppress(ValueError):
                return json.loads(result.content)
        return result.content

    def sql(self, query: str, db: str | None = None) -> list[list[Any]]:
        arguments = {"query": query}
        if db:
            arguments["db"] = db
        rows: list[list[Any]] = self.call("sql", **arguments)["rows"]
        return rows

    def shell(self, command: str) -> str:
        return str(self.call("shell", command=command)["output"])

    def say(self, text: str) -> None:
        """The reply that `reply` checks read."""
        self._trial.add(Message(role="assistant", content=text))

    @property
    def changes(self) -> list[Change]:
        """Since the start, without those that the suite ignores."""
        with self._trial.context() as context:
            return list(context.changes.judged())

    def check(self, **check: Any) -> None:
        """Asserts one check, written with the keys that it has in a suite."""
        __tracebackhide__ = True
        written = Check.model_validate(check)
        if any(inner.needs_task for inner in written.walk()):
            raise InputError("this kind of check needs its task", mend="Put it there, and call check_task().")
        with self._trial.context() as context:
            _assert_all(list(evaluate([written], context)))

    def check_task(self) -> None:
        """Asserts the task's `checks` and `may_change`, after stopping background work as a trial does."""
        __tracebackhide__ = True
        trial = self._trial
        if not self._has_task or trial.spec.task.turns:
            raise InputError(
                "check_task() needs a task with a `prompt`", mend="Use fresh_world(SUITE, task=ID)."
            )
        trial.checks.clear()
        trial.errors.clear()
        life.settle(trial)
        life.score(trial)
        _assert_all(trial.checks)
        if trial.errors:
            raise gravest(trial.errors)


def _assert_all(results: list[CheckResult]) -> None:
    __tracebackhide__ = True
    failed = [f"{result.name}: {result.detail}" for result in results if not result.passed]
    if failed:
        raise AssertionError("\n".join(failed))


class Worlds:
    """Loads and bakes each suite once."""

    def __init__(self) -> None:
        self._preparers: dict[Path, Preparer] = {}

    @contextlib.contextmanager
    def fresh(self, path: Path, task_id: str | None) -> Iterator[FreshWorld]:
        if path not in self._preparers:
            self._preparers[path] = Preparer(load(path), f"pytest-{secrets.token_hex(6)}")
        preparer = self._preparers[path]
        tasks = {task.id: task for task in preparer.suite.tasks}
        if task_id is None:
            # The suite's own world, with nothing that a task adds to it.
            check = ReplyCheck(reply="last", exists=True)
            task = Task(id="pytest", prompt="A test plays the agent.", checks=[check])
        elif task_id in tasks:
            task = tasks[task_id]
        else:
            raise InputError(f"there is no task {task_id!r}", file=path, mend=suggest(task_id, list(tasks)))
        # A run of its own, so that the end of one world leaves the others alone.
        run_id = f"pytest-{secrets.token_hex(6)}"
        allowance = preparer.allowance(task) if task_id else None
        spec = preparer.spec(task, "noop", privileged=True, allowance=allowance)
        with life.opened(spec.model_copy(update={"run_id": run_id})) as trial:
            if trial.draft.detail:
                raise EnvironmentFailure(f"the start is invalid: {trial.draft.detail}", file=path)
            trial.draft.stop_reason = "done"
            trial.meter.turn = 1
            trial.add(Message(role="user", content=task.prompt or ""))
            yield FreshWorld(trial, has_task=task_id is not None)
