"""Turns the retail domain into a suite."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.files.writing import new_folder
from cleanstage.guest.paths import row_key
from cleanstage.interop.output import Imported, Note, write_yaml
from cleanstage.interop.tau2 import tools
from cleanstage.interop.tau2.shop import (
    SCHEMA,
    TOOLS,
    ChangedRow,
    Outcome,
    Shop,
    literal,
    seed_script,
    tables_of,
)
from cleanstage.interop.tau2.source import Instructions, Source, SourceTask, read_source

_CREDIT = """The retail domain of τ²-bench, by Sierra Research (https://github.com/sierra-research/tau2-bench).
The data, the policy and the tasks are theirs. The schema, the tools and the checks are cleanstage's."""


def import_tau2(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    user_model: str | None = None,
    judge: str | None = None,
) -> Imported:
    """Writes the suite into the new folder `out`. `user_model` and `judge` are PROVIDER/MODEL."""
    agents = {name: _agent(model) for name, model in (("user", user_model), ("judge", judge)) if model}
    domain = read_source(Path(source))
    try:
        tables = tables_of(domain.database)
        shop = Shop(tables)
    except (LookupError, TypeError, ValueError, AttributeError, sqlite3.Error) as error:
        cause = f"this is not the retail database as it is known: {type(error).__name__} {error}"
        raise InputError(
            cause, mend="Use the benchmark's own file.", file=domain.folder / "db.json"
        ) from None
    with closing(shop):
        tasks, notes = _convert_all(domain, shop, judged=judge is not None)
    if not user_model:
        detail = "no model plays the user, so only scripts can run. Give --user-model, or add an agent `user`"
        notes.append(Note(feature="user", detail=detail))

    with new_folder(Path(out)) as folder:
        shutil.copyfile(SCHEMA, folder / "schema.sql")
        shutil.copyfile(tools.__file__, folder / "tools.py")
        (folder / "data.sql").write_text(seed_script(tables), "utf-8")
        (folder / "policy.md").write_text(domain.policy, "utf-8")
        if (domain.folder / "LICENSE").is_file():
            shutil.copyfile(domain.folder / "LICENSE", folder / "LICENSE")
        suite = {
            "name": "tau2-retail",
            "world": {"postgres": ["schema.sql", "data.sql"]},
            "tools": ["tools.py"],
            "system": {"file": "policy.md"},
            "limits": {"steps": 50, "seconds": 1200},
            **({"agents": agents} if agents else {}),
            "tasks": "tasks.yaml",
        }
        write_yaml(folder / "suite.yaml", suite, _CREDIT)
        write_yaml(folder / "tasks.yaml", {"tasks": tasks}, _CREDIT)
    skipped = [task.id for task in domain.tasks if task.id not in {done["id"] for done in tasks}]
    return Imported(out=Path(out), tasks=[task["id"] for task in tasks], skipped=skipped, notes=notes)


def _agent(model: str) -> dict[str, Any]:
    if not re.fullmatch(r"(openai|anthropic)/\S+", model):
        raise InputError(f"{model!r} names no model", mend="Write openai/MODEL or anthropic/MODEL.")
    return {"model": model, "temperature": 0}


def _convert_all(domain: Source, shop: Shop, *, judged: bool) -> tuple[list[dict[str, Any]], list[Note]]:
    tasks, notes, file = [], [], domain.folder / "tasks.json"
    for task in domain.tasks:
        criteria = task.evaluation_criteria
        if unsupported := _unsupported(task):
            notes += [
                Note(task=task.id, feature=name, detail="not supported: skipped") for name in unsupported
            ]
            continue
        try:
            outcome = shop.replay(criteria.actions or [])
        except (TypeError, AttributeError, sqlite3.Error) as error:
            cause = f"a gold action of task {task.id} does not fit its tool: {error}"
            raise InputError(cause, mend="Correct its arguments.", file=file) from None
        assertions = (criteria.nl_assertions or []) if "NL_ASSERTION" in criteria.reward_basis else []
        if assertions and not judged:
            detail = "left out, though the benchmark's reward counts them. Name a model with --judge"
            notes.append(Note(task=task.id, feature="nl_assertions", detail=detail))
        tasks.append(_convert(task, outcome, assertions if judged else []))
    if not tasks:
        cause = f"no task can be imported: the first uses {notes[0].feature}"
        raise InputError(cause, mend="Use the retail domain's own tasks.", file=file)
    return tasks, notes


def _unsupported(task: SourceTask) -> list[str]:
    criteria = task.evaluation_criteria
    return [
        *(["initial_state"] if task.initial_state else []),
        *(["env_assertions"] if criteria.env_assertions else []),
        *(["a reward without DB"] if "DB" not in criteria.reward_basis else []),
        *(["a reward by ACTION"] if "ACTION" in criteria.reward_basis else []),
        *(f"the tool {action.name}" for action in criteria.actions or [] if action.name not in TOOLS),
    ]


def _convert(task: SourceTask, outcome: Outcome, assertions: list[str]) -> dict[str, Any]:
    actions = task.evaluation_criteria.actions or []
    facts = [fact for fact in task.evaluation_criteria.communicate_info or [] if fact]
    state = [_row_check(row) for row in outcome.rows] or [{"changed": "postgres", "count": 0}]
    judged = [{"judge": {"rubric": assertion, "model": "judge"}} for assertion in assertions]
    kinds = {action.name.split("_")[0] for action in actions} & {"cancel", "modify", "return", "exchange"}
    persona = task.user_scenario.persona
    return {
        "id": task.id,
        "tags": sorted(kinds) if outcome.rows else ["no-change"],
        "user": {"instructions": _instructions(task), **({"persona": persona} if persona else {})},
        "checks": state + [_fact_check(fact) for fact in facts] + judged,
        "may_change": [_path(row) for row in outcome.rows],
        "reference": [{action.name: action.arguments} for action in actions]
        + ([{"say": "; ".join(facts)}] if facts else []),
        # Some gold actions are mistakes of the customer's, such as a look-up of the wrong address.
        **({"expect_errors": list(outcome.errors)} if outcome.errors else {}),
    }


def _instructions(task: SourceTask) -> str:
    given = task.user_scenario.instructions
    if not isinstance(given, Instructions):
        return given
    parts = {
        "Why you are writing": given.reason_for_call,
        "What you know": given.known_info,
        "What you do not know": given.unknown_info,
        "How you behave": given.task_instructions,
    }
    return "".join(f"{title}: {text.strip()}\n" for title, text in parts.items() if text and text.strip(". "))


def _row_check(row: ChangedRow) -> dict[str, Any]:
    """Every column is checked, so that these checks and `may_change` together fix the whole end state."""
    where = " and ".join(f"{column} = {literal(value)}" for column, value in row.key.items())
    return {
        "name": _path(row).removeprefix("postgres/"),
        "sql": f"select {', '.join(row.values)} from {row.table} where {where}",
        "equals": [list(row.values.values())],
    }


def _path(row: ChangedRow) -> str:
    return f"postgres/{row.table}/{row_key(row.key.values())}"


def _fact_check(fact: str) -> dict[str, Any]:
    """An amount counts with or without its thousands separator."""
    check = {"name": f"says {fact}", "reply": "all"}
    return check | {"contains": fact, **({"ignore_case": True} if fact.lower() != fact.upper() else {})}
