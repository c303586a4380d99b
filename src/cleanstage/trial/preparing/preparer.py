"""From a suite to the specs of its trials. What trials share is baked, read and packed once."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from cleanstage.checks.changes.allowance import Allowance, derive, written
from cleanstage.container import images
from cleanstage.container.janitor import janitor
from cleanstage.errors import InputError
from cleanstage.files import content
from cleanstage.files.explain import suggest
from cleanstage.guest.toolsets import TOOLSETS
from cleanstage.image.bake import Baked, bake
from cleanstage.image.blame import blamed
from cleanstage.messages import ToolSchema
from cleanstage.stores.changes import Change
from cleanstage.suite.agents import BUILT_IN, Agent, resolve
from cleanstage.suite.lint.refusals import refuse_unsound
from cleanstage.suite.loading.locate import task_error
from cleanstage.suite.model import Suite
from cleanstage.suite.steps import Step
from cleanstage.suite.tasks import Task
from cleanstage.trial import external, mcp_servers, stage
from cleanstage.trial.preparing.tool_files import ToolFiles
from cleanstage.trial.spec import TrialSpec, trial_id
from cleanstage.watcher import SILENT, Watcher

Made = TypeVar("Made")


class Preparer:
    def __init__(
        self,
        suite: Suite,
        run_id: str,
        *,
        watcher: Watcher = SILENT,
        start_check: bool = True,
    ) -> None:
        self.suite = suite
        self.run_id = run_id
        self._watcher = watcher
        self._start_check = start_check
        self._tool_files = ToolFiles.read(
            [tool.file for tool in suite.tools if tool.file], suite.private_paths
        )
        self._made: dict[object, Any] = {}
        self._lock = threading.RLock()

    def warm(self, tasks: Iterable[Task], agents: Iterable[str] | Mapping[str, Agent], jobs: int = 1) -> None:
        """Does all the slow work, and finds all bad input, before the first trial.

        `jobs` is how many references may run at once.
        """
        if isinstance(agents, Mapping):
            named = dict(agents)
        else:
            named = {name: resolve(self.suite.agents, name) for name in agents}
        tasks = list(tasks)
        refuse_unsound(self.suite, tasks, named)
        if any(task.haystack for task in tasks):
            from cleanstage.longcontext.build import check

            for agent in named.values():
                check(tasks, agent)
        for task in tasks:
            for name, agent in named.items():
                self._check_steps(self._shared(task, name, agent))

        def solve(task: Task) -> None:
            self._reference_changes(task)
            if not all(self._is_within_reference(task, name) for name in named):
                self.allowance(task)

        # Trials that share an external service take turns.
        if any(self.suite.world_of(task).external for task in tasks):
            jobs = 1
        threads = ThreadPoolExecutor(jobs, thread_name_prefix="reference")
        try:
            list(threads.map(solve, tasks))
        finally:
            threads.shutdown(cancel_futures=True)

    def baked(self, task: Task) -> Baked:
        world = self.suite.world_of(task)
        return self._once(
            ("bake", repr(world)),
            lambda: bake(world, private_paths=self.suite.private_paths, watcher=self._watcher),
        )

    def spec(
        self, task: Task, agent_name: str, agent: Agent | None = None, *, repeat: int = 1, **overrides: Any
    ) -> TrialSpec:
        """`agent` defaults to the one of that name. `overrides` replace fields of the spec."""
        spec = self._shared(task, agent_name, agent)
        own: dict[str, Any] = {"id": trial_id(agent_name, task.id, repeat), "repeat": repeat}
        own["reference_changes"] = self._reference_changes(task)
        # A replay makes the recorded calls, which need not be those of today's reference.
        is_exempt = self._is_within_reference(task, agent_name) and not overrides.get("recording")
        if "allowance" not in overrides and not is_exempt:
            own["allowance"] = self.allowance(task)
        if task.haystack:
            from cleanstage.longcontext.build import prepare

            own["task"], own["needle"] = prepare(task, spec.agent)
        return spec.model_copy(update=own | overrides)

    def _shared(self, task: Task, name: str, agent: Agent | None) -> TrialSpec:
        suite, world = self.suite, self.suite.world_of(task)
        agent = self._for_task(agent or resolve(suite.agents, name), name, task)
        tests = {check.tests.files for check in task.all_checks if check.tests}
        spec = TrialSpec(
            run_id=self.run_id,
            id=trial_id(name, task.id, 1),
            task=task,
            system=suite.system if agent.system is None else agent.system or None,
            limits=suite.limits_of(task),
            ignore=suite.ignore + task.ignore,
            agent_name=name,
            agent=agent,
            privileged=name == "reference",
            models={model: resolve(suite.agents, model) for model in _models_of(task, agent)},
            world=world,
            baked=self._with_packages(self.baked(task), agent),
            start_check=self._start_check,
            tool_files=self._tool_files,
            servers=[tool.server for tool in suite.tools if tool.server],
            assets={
                path: self._pack(path, credentials=path in tests) for path in _assets_of(suite, task, agent)
            },
            service_files={
                service.name: self._pack(service.files, credentials=True)
                for service in world.own_services
                if service.files
            },
        )
        found = self._once(("tools", spec.baked.id), lambda: self._tools(spec))
        if any(service.probe for service in world.external.values()):
            found = found | {"probed": self._once(("probes", repr(world)), lambda: self._probes(spec))}
        return spec.model_copy(update=found)

    def _with_packages(self, baked: Baked, agent: Agent) -> Baked:
        """The packages of the agent and of MCP servers lie over the world, and are no part of it."""
        lists = [agent.pip, *(tool.server.pip for tool in self.suite.tools if tool.server)]
        if not any(lists):
            return baked

        def layered() -> Baked:
            from cleanstage.image.packages.install import with_packages

            with blamed(self.suite.private_paths, "pip"):
                image = with_packages(baked.image, *lists[1:], watcher=self._watcher)
                image = with_packages(image, agent.pip, watcher=self._watcher)
            return baked.model_copy(update={"image": image, "id": images.details(image)["Id"]})

        return self._once(("packages", baked.id, repr(agent.pip)), layered)

    def _probes(self, spec: TrialSpec) -> dict[str, str]:
        with janitor(self.run_id):
            return external.baseline(spec)

    def _for_task(self, agent: Agent, name: str, task: Task) -> Agent:
        steps: list[Step] | None = None
        if name == "reference" and not agent.script:
            if (steps := task.reference) is None:
                cause = f"task {task.id} has no reference to run"
                raise InputError(cause, file=self.suite.path, mend="Give it a `reference`, or use --task.")
        elif isinstance(agent.script, dict):
            steps = next((s for glob, s in agent.script.items() if fnmatchcase(task.id, glob)), [])
        if steps is not None:
            return agent.model_copy(update={"script": steps})
        if agent.kind == "model" and agent.temperature is None and self.suite.temperature is not None:
            return agent.model_copy(update={"temperature": self.suite.temperature})
        return agent

    def _tools(self, spec: TrialSpec) -> dict[str, Any]:
        def describe() -> list[object]:
            self._watcher.doing("Reading the tool files")
            with janitor(self.run_id), stage.container_for(spec) as container:
                stage.begin(container, spec)
                return list(container.call("trial.describe_tools"))

        own = self._tool_files.schemas(spec.baked.id, describe)
        granted = [name for tool in self.suite.tools if tool.builtin for name in TOOLSETS[tool.builtin]]
        tools = {schema.name: schema for schema in stage.builtin_tools(spec) if schema.name in granted}
        if twice := [schema.name for schema in own if schema.name in tools]:
            file = self._tool_files.folder / self._tool_files.entries[0]
            raise InputError(
                f"a built-in tool is called {twice[0]} too", file=file, mend="Rename the function."
            )
        listed: list[ToolSchema] = [*tools.values(), *own]
        served = mcp_servers.tools_of(spec, [schema.name for schema in listed], self.suite.path)
        return {
            "tools": [*listed, *(schema for schemas in served for schema in schemas)],
            "own_tools": [schema.name for schema in own],
            "server_tools": [[schema.name for schema in schemas] for schemas in served],
        }

    def _check_steps(self, spec: TrialSpec) -> None:
        """A built-in tool that is not granted is left to fail in the trial, as it would for a model."""
        known = [schema.name for schema in (*spec.tools, *stage.builtin_tools(spec))]
        for step in spec.agent.script if isinstance(spec.agent.script, list) else ():
            if step.tool and step.tool not in known:
                raise InputError(
                    f"{spec.agent_name} calls the unknown tool {step.tool!r} in task {spec.task.id}",
                    file=self.suite.path,
                    mend=suggest(step.tool, known),
                )

    def _is_within_reference(self, task: Task, name: str) -> bool:
        """Whether a derived allowance holds by its definition, so that no trial need be spent on it."""
        return task.may_change is None and name in BUILT_IN and name not in self.suite.agents

    def allowance(self, task: Task) -> Allowance | None:
        """None where all is allowed, or where nothing is known and so only a script may write."""
        if task.may_change is not None:
            return written(task.may_change)
        if task.allows_unknown:
            return None
        return self._once_for(task, "allowance", lambda: self._derive(task))

    def _derive(self, task: Task) -> Allowance:
        world = self.suite.world_of(task)
        if task.reference is None:
            # What the services write by themselves is not the agent's doing.
            return derive(self._changes_of(task, []) if world.own_services else (), "transcript")
        if compared := self._reference_changes(task):
            return derive(chain.from_iterable(compared), "reference")
        if live := [name for name, service in world.external.items() if not service.disposable]:
            cause = (
                f"task {task.id} has no `may_change`, and to derive it the reference would have to run "
                f"against the external service {live[0]}, which is not declared disposable"
            )
            raise task_error(self.suite, task, cause, "Add `may_change`, with the records that it changes.")
        changes = (change for steps in task.solutions for change in self._changes_of(task, steps))
        return derive(changes, "reference")

    def _reference_changes(self, task: Task) -> list[list[Change]] | None:
        if not any(check.same_as_reference for check in task.all_checks):
            return None
        return self._once_for(
            task, "changes", lambda: [list(self._changes_of(task, steps)) for steps in task.solutions]
        )

    def _changes_of(self, task: Task, steps: list[Step]) -> Iterator[Change]:
        from cleanstage.trial.preparing.reference import changes_of

        self._watcher.doing("Running the references")
        # Under a glob, since a bare empty script named "reference" stands for the task's own.
        spec = self._shared(task, "reference", Agent(script={"*": steps}))
        self._check_steps(spec)
        return changes_of(self.suite, spec)

    def _pack(self, path: Path, *, credentials: bool) -> bytes:
        return self._once(
            (path, credentials),
            lambda: content.pack(path, private_paths=self.suite.private_paths, credentials=credentials),
        )

    def _once_for(self, task: Task, what: str, make: Callable[[], Made]) -> Made:
        """As `_once`, but other tasks need not wait."""
        key = (what, task.id)
        with self._once(("lock", task.id), threading.RLock):
            if key not in self._made:
                self._made[key] = make()
            made: Made = self._made[key]
            return made

    def _once(self, key: object, make: Callable[[], Made]) -> Made:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            made: Made = self._made[key]
            return made


def _models_of(task: Task, agent: Agent) -> Iterator[str]:
    yield from (check.judge.model for check in task.all_checks if check.judge)
    if task.user and task.user.model and agent.kind != "script":
        yield task.user.model


def _assets_of(suite: Suite, task: Task, agent: Agent) -> Iterator[Path]:
    owners: list[object] = [agent, *(tool.server for tool in suite.tools)]
    owners += [check.tests for check in task.all_checks]
    yield from (files for owner in owners if (files := getattr(owner, "files", None)))
    yield from (check.python.file for check in task.all_checks if check.python)
    yield from (path for turn in task.turns for path in turn.files)
