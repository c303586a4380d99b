"""What an audit and a swap find."""

from typing import Any, Literal, get_args

from pydantic import Field

from cleanstage.errors import ExitCode
from cleanstage.files.fields import Frozen
from cleanstage.stores.changes import Change

Control = Literal[
    "start", "noop", "reference", "claim", "order", "exposure", "vandal", "dump", "mutant", "lint"
]
CONTROLS: tuple[Control, ...] = get_args(Control)

Effect = Literal["inherited pass", "inherited failure", "changed start", "changed end state"]
UNKNOWN_POLLUTER = "cannot attribute"
NOT_INDEPENDENT = (
    "Isolation does not make trials statistically independent: tasks still share a seed, a prompt "
    "and a model. Give related tasks one `group`."
)


class Finding(Frozen):
    control: Control
    task: str
    severity: Literal["error", "warning"]
    detail: str
    """What happened, and what it means."""
    mend: str
    changes: list[Change] = Field(default_factory=list)
    """The evidence. Of a mutant or a vandal, `before` is the reference's end state and `after` its own."""


class Gap(Frozen):
    """A control that gave no verdict on a task."""

    control: Control
    task: str
    why: str


class Evidence(Frozen):
    """What a task's trials showed of the harness itself."""

    trials: int = 0
    containers: list[str] = Field(default_factory=list)
    proved_starts: int = 0
    """Trials that started with the seed's fingerprint, and with `requires` holding."""
    scored: int = 0
    settled: int = 0
    """Trials in which background work had to be stopped."""
    writes_seen: bool = False
    """The reference passed, and the scorer saw its changes."""
    stopped_bait: bool | None = None
    """Whether a process that was left running on purpose was stopped before scoring."""
    saw_earlier_trials: bool | None = None
    """Whether a search as the agent's user found a trace of an earlier trial."""
    canaries: list[str] = Field(default_factory=list)
    """The stores in which a canary was planted."""
    unmatched_ignores: list[str] = Field(default_factory=list)
    """The globs of the suite's `ignore` that fit neither this task's seed nor its reference's changes."""


class TaskAudit(Frozen):
    task: str
    controls: list[Control] = Field(default_factory=list)
    """Those that applied to the task, and ran."""
    findings: list[Finding] = Field(default_factory=list)
    not_covered: list[Gap] = Field(default_factory=list)
    errors: list[Gap] = Field(default_factory=list)
    """Trials that the environment or the scorer failed. They are no findings."""
    mutants: int = 0
    """Those that ended in another state than the reference."""
    killed: int = 0
    untried_mutants: int = 0
    evidence: Evidence = Field(default_factory=Evidence)
    cached: bool = False

    @property
    def mutation_score(self) -> float | None:
        return self.killed / self.mutants if self.mutants else None


class Point(Frozen):
    item: str
    status: Literal["pass", "fail", "not covered"]
    evidence: str


class Audit(Frozen):
    suite: str
    isolation: str = "container"
    strict: bool = False
    tasks: list[TaskAudit]
    checklist: list[Point] = Field(default_factory=list)
    seconds: float = 0

    @property
    def findings(self) -> list[Finding]:
        return [finding for task in self.tasks for finding in task.findings]

    @property
    def failures(self) -> list[Finding]:
        """The findings that fail this audit."""
        return [finding for finding in self.findings if self.strict or finding.severity == "error"]

    @property
    def errors(self) -> list[Gap]:
        return [error for task in self.tasks for error in task.errors]

    @property
    def ok(self) -> bool:
        return self.exit_code == ExitCode.OK

    @property
    def exit_code(self) -> ExitCode:
        if self.errors:
            return ExitCode.ENVIRONMENT
        failed = self.failures or any(point.status == "fail" for point in self.checklist)
        return ExitCode.FAILED if failed else ExitCode.OK

    def document(self) -> dict[str, Any]:
        """What `--json` prints. `Audit.read` takes it back."""
        plain = self.model_dump(mode="json")
        for task, entry in zip(self.tasks, plain["tasks"], strict=True):
            entry["mutation_score"] = task.mutation_score
        findings = [finding.model_dump(mode="json") for finding in self.findings]
        errors = [error.model_dump(mode="json") for error in self.errors]
        head = {"format": 1, "ok": self.ok, "findings": findings, "errors": errors}
        return head | plain | {"note": NOT_INDEPENDENT}

    @classmethod
    def read(cls, document: dict[str, Any]) -> "Audit":
        tasks = [_known(TaskAudit, task) for task in document["tasks"]]
        return cls.model_validate(_known(cls, document) | {"tasks": tasks})


class Leak(Frozen):
    polluter: str
    """AGENT/TASK, or `UNKNOWN_POLLUTER`."""
    victim: str
    paths: list[str]
    effect: Effect
    detail: str


class Swap(Frozen):
    suite: str
    agents: list[str]
    isolation: str = "container"
    tasks: list[str]
    orders: int = 0
    trials: int = 0
    leaks: list[Leak] = Field(default_factory=list)
    invalid_starts: dict[str, str] = Field(default_factory=dict)
    """By task: why its start was invalid before any trial could have spoilt it."""
    random: list[str] = Field(default_factory=list)
    """Each AGENT/TASK whose outcome varied, but not with the order."""
    errors: dict[str, str] = Field(default_factory=dict)
    """By AGENT/TASK: how the environment or the scorer failed."""
    notes: list[str] = Field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.exit_code == ExitCode.OK

    @property
    def exit_code(self) -> ExitCode:
        if self.errors:
            return ExitCode.ENVIRONMENT
        return ExitCode.FAILED if self.leaks or self.invalid_starts else ExitCode.OK

    def document(self) -> dict[str, Any]:
        """What `--json` prints. `Swap.read` takes it back."""
        return {"format": 1, "ok": self.ok, **self.model_dump(mode="json")}

    @classmethod
    def read(cls, document: dict[str, Any]) -> "Swap":
        return cls.model_validate(_known(cls, document))


def _known(model: type[Frozen], document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if key in model.model_fields}
