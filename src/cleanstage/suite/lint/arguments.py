"""Finds steps that call a built-in tool with other arguments than it takes.

That is a warning, not an error: a script may play an agent that makes a bad call.
"""

import ast
import functools
from collections.abc import Callable, Iterator, Sequence
from importlib import resources

from cleanstage.errors import InputError
from cleanstage.files.document import Document, Keys
from cleanstage.stores.kinds import TOOLSETS
from cleanstage.suite.lint.references import meant_to_fail
from cleanstage.suite.model import Suite
from cleanstage.suite.steps import Step

BUILT_IN = {tool: toolset for toolset, tools in TOOLSETS.items() for tool in tools}


def wrong_arguments(
    suite: Suite, document: Document, written: Sequence[Document], is_built_in: Callable[[str], bool]
) -> Iterator[InputError]:
    """One for each mistake as it is written, however many tasks a template or an alias makes of it."""
    seen = set()
    for place, keys, steps, meant in _scripts(suite, document, written):
        calls = [(index, step) for index, step in enumerate(steps) if step.tool]
        for number, (index, step) in enumerate(calls, 1):
            if number in meant:
                continue
            if step.tool and is_built_in(step.tool) and (fault := _fault(step.tool, list(step.arguments))):
                cause, mend, below = fault
                warning = place.error(cause, mend, *keys, index, *below)
                if (mistake := (warning.file, warning.line, cause)) not in seen:
                    seen.add(mistake)
                    yield warning


def _scripts(
    suite: Suite, document: Document, written: Sequence[Document]
) -> Iterator[tuple[Document, Keys, Sequence[Step], set[int]]]:
    """Each with the numbers of the calls that are meant to fail."""
    for task, place in zip(suite.tasks, written, strict=True):
        yield place, ("reference",), task.reference or (), set(task.expect_errors)
        for number, steps in enumerate(task.alternatives):
            yield place, ("alternatives", number), steps, meant_to_fail(task, steps)
    for name, agent in suite.agents.items():
        if isinstance(agent.script, list):
            yield document, ("agents", name, "script"), agent.script, set()
        for pattern, steps in agent.script.items() if isinstance(agent.script, dict) else ():
            yield document, ("agents", name, "script", pattern), steps, set()


def _fault(tool: str, given: list[str]) -> tuple[str, str, Keys] | None:
    """The cause, the mend, and the way from the step to the mistake."""
    known = parameters(tool)
    listed = ", ".join(f"`{name}`" + ("" if needed else " (optional)") for name, needed in known.items())
    mend = f"It takes {listed or 'none'}."
    if unknown := [name for name in given if name not in known]:
        return f"the tool `{tool}` has no argument `{'` or `'.join(unknown)}`", mend, (tool, unknown[0])
    if missing := [name for name, needed in known.items() if needed and name not in given]:
        return f"this call of `{tool}` lacks `{'` and `'.join(missing)}`", mend, ()
    return None


@functools.cache
def parameters(tool: str) -> dict[str, bool]:
    """Whether each is required. They are read from the source, whose imports are meant for a container."""
    guest, toolset = resources.files("cleanstage.guest"), BUILT_IN[tool]
    file = guest / "stores" / toolset / "tools.py"
    if not file.is_file():
        # A set that is no one store's own, such as `sql`.
        file = guest / "tools" / f"{toolset}.py"
    source = file.read_bytes()
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    found = functions[tool].args
    required = len(found.args) - len(found.defaults)
    by_name = zip(found.kwonlyargs, found.kw_defaults, strict=True)
    return {each.arg: index < required for index, each in enumerate(found.args)} | {
        each.arg: default is None for each, default in by_name
    }
