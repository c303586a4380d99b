"""The benchmark's files, as far as the import reads them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from cleanstage.errors import InputError
from cleanstage.files.document import Document
from cleanstage.files.explain import validate
from cleanstage.files.fields import Text
from cleanstage.files.text import read_text

_ONLY_RETAIL = "Only the retail domain can be imported. Give the folder data/tau2/domains/retail."


class _Open(BaseModel):
    """The benchmark's own annotations, such as known issues, are passed over."""

    model_config = ConfigDict(frozen=True, extra="ignore")


class Instructions(_Open):
    domain: str = "retail"
    reason_for_call: str
    known_info: str | None = None
    unknown_info: str | None = None
    task_instructions: str | None = None


class Scenario(_Open):
    persona: str | None = None
    instructions: Instructions | str


class Action(_Open):
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Criteria(_Open):
    actions: list[Action] | None = None
    communicate_info: list[str] | None = None
    nl_assertions: list[str] | None = None
    env_assertions: list[Any] | None = None
    reward_basis: list[str] = Field(default_factory=lambda: ["DB", "COMMUNICATE"])


class SourceTask(_Open):
    id: Text
    user_scenario: Scenario
    initial_state: Any = None
    evaluation_criteria: Criteria


@dataclass(frozen=True)
class Source:
    folder: Path
    database: dict[str, Any]
    policy: str
    tasks: list[SourceTask]


def read_source(path: Path) -> Source:
    """Reads the domain's folder, which may also be found from the root of the benchmark's repository."""
    places = (path, path / "retail", path / "data/tau2/domains/retail")
    folder = next((place for place in places if (place / "tasks.json").is_file()), None)
    if folder is None:
        mend = "Give the folder that holds db.json, tasks.json and policy.md."
        raise InputError("found no tasks.json of τ²-bench", mend=mend, file=path)
    tasks = _read_tasks(folder / "tasks.json")
    database = _read_json(folder / "db.json") if (folder / "db.json").exists() else None
    if not isinstance(database, dict) or set(database) != {"products", "users", "orders"}:
        cause = "the retail domain's db.json, with products, users and orders, is not here"
        raise InputError(cause, mend=_ONLY_RETAIL, file=folder)
    return Source(folder, database, read_text(folder / "policy.md"), tasks)


def _read_tasks(file: Path) -> list[SourceTask]:
    written = _read_json(file)
    if not isinstance(written, list) or not written:
        raise InputError("this is no list of tasks", mend="Use the benchmark's own file.", file=file)
    tasks: dict[str, SourceTask] = {}
    for number, data in enumerate(written, 1):
        try:
            task = validate(SourceTask, Document(file, data))
        except InputError as error:
            raise InputError(f"task number {number}: {error.cause}", mend=error.mend, file=file) from None
        instructions = task.user_scenario.instructions
        if isinstance(instructions, Instructions) and instructions.domain != "retail":
            raise InputError(
                f"these tasks are of the {instructions.domain} domain", mend=_ONLY_RETAIL, file=file
            )
        if tasks.setdefault(task.id, task) is not task:
            raise InputError(f"two tasks have the id {task.id}", mend="Give each its own.", file=file)
    return list(tasks.values())


def _read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        cause, line = f"not valid JSON: {getattr(error, 'msg', error)}", getattr(error, "lineno", None)
        raise InputError(cause, mend="Use the benchmark's own file.", file=file, line=line) from None
