"""What is most likely a mistake, but may be meant. `validate` warns of it, and the suite runs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.suite.agents import Agent
from cleanstage.suite.content import walk
from cleanstage.suite.document import Document, read_text
from cleanstage.suite.explain import suggest
from cleanstage.suite.model import Suite


def doubts(suite: Suite, document: Document) -> Iterator[InputError]:
    if isinstance(written := document.data.get("system"), str) and _looks_like_a_file(written, suite):
        cause = f"the system prompt is the very text `{written}`"
        yield document.error(cause, f"To read a file, write {{file: {written}}}.", "system")
    called = next((step.tool for task in suite.tasks for step in task.reference or () if step.tool), None)
    if (
        called
        and not suite.tools
        and all(agent.kind in ("model", "script") for agent in suite.agents.values())
    ):
        cause = f"a reference calls `{called}`, but the suite grants no tools, so a model can change nothing"
        yield document.error(cause, "List them under `tools`.", "tools")
    installs = bool(suite.world.pip) or suite.world.image != "base"
    for name, agent in suite.agents.items():
        if fault := _function_fault(agent, installs=installs or bool(agent.pip)):
            yield document.error(*fault, "agents", name, "python")


def _looks_like_a_file(text: str, suite: Suite) -> bool:
    return bool(re.fullmatch(r"\S+\.(md|txt)", text)) or os.path.isfile(suite.path.parent / text)


def _function_fault(agent: Agent, *, installs: bool) -> tuple[str, str] | None:
    """The cause and mend where a `python` agent's function is not to be found."""
    if agent.python is None:
        return None
    module, _, function = agent.python.partition(":")
    path = module.removesuffix(".py").strip("./").replace(".", "/")
    modules = _modules_in(agent.files) if agent.files else {}
    if path in modules:
        return _missing(function.partition(".")[0], modules[path])
    if installs and not module.endswith(".py"):
        # It may be in a package.
        return None
    if agent.files is None:
        return f"this agent has no `files` that could hold {module}", "Add `files`, the folder of its code."
    known = [name.replace("/", ".") for name in modules]
    mend = suggest(path.replace("/", "."), known) if known else "Name the folder of its code."
    return f"{agent.files.name} holds no module {module}", mend


def _missing(function: str, file: Path) -> tuple[str, str] | None:
    code = read_text(file)
    if function in re.findall(r"\w+", code) or "import *" in code:
        return None
    defined = re.findall(r"^(?:async )?def (\w+)", code, re.MULTILINE)
    mend = suggest(function, defined) if defined else "Define it."
    return f"{file.name} has no function `{function}`", mend


def _modules_in(files: Path) -> dict[str, Path]:
    found = ((name, path) for name, path in walk(files) if name.endswith(".py"))
    return {name.removesuffix(".py").removesuffix("/__init__"): path for name, path in found}
