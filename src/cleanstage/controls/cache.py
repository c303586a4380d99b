"""Results of a task's audit, kept under the hash of all that could change them."""

import ast
import functools
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import cleanstage
from cleanstage.controls.results import TaskAudit
from cleanstage.runs.files import encode
from cleanstage.settings import cache_dir
from cleanstage.suite.content import digest
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.trial.tool_files import ToolFiles


class Cache:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._worlds: dict[str, str] = {}
        shared = suite.model_dump(include={"system", "ignore", "limits"})
        self._checks: dict[Path, str] = {}
        modules = ToolFiles.read([tool.file for tool in suite.tools if tool.file], suite.sources).sources
        self._shared = digest([_own_code(), shared, suite.tools, modules], hide=suite.sources)

    def key(self, task: Task, options: Any) -> str | None:
        """None where the result rests on something outside the suite: an external service, or the network."""
        world = self._suite.world_of(task)
        if world.external or world.network:
            return None
        if (written := repr(world)) not in self._worlds:
            content = digest(world, hide=self._suite.sources, git=world.git_history)
            self._worlds[written] = content + _image_id(world.image)
        code = [self._code(check.python.file) for check in task.all_checks if check.python]
        return digest([self._shared, self._worlds[written], task, code, options])

    def _code(self, file: Path) -> str:
        """A check's file, the modules beside it that it imports, and the files that those name."""
        if file not in self._checks:
            found = ToolFiles.read([file], ())
            named = [
                path for name, text in found.sources.items() for path in _named(found.folder / name, text)
            ]
            self._checks[file] = digest([found.sources, named])
        return self._checks[file]

    def get(self, key: str | None) -> TaskAudit | None:
        with suppress(OSError, ValueError):
            if key:
                found = TaskAudit.model_validate(
                    json.loads((cache_dir("audits") / f"{key}.json").read_bytes())
                )
                return found.model_copy(update={"cached": True})
        return None

    def put(self, key: str | None, result: TaskAudit) -> None:
        if key is None or result.errors:
            return
        # A cache that cannot be written costs time, and no result.
        with suppress(OSError):
            folder = cache_dir("audits")
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(encode(result))
            os.replace(file.name, folder / f"{key}.json")


def _named(module: Path, source: str) -> Iterator[Path]:
    """Such as the `expected.json` from which a check reads its values."""
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(source.encode(errors="surrogateescape"))):
            if (
                isinstance(node, ast.Constant)
                and isinstance(node.value, str)
                and not os.path.isabs(node.value)
            ):
                yield from filter(os.path.isfile, [module.parent / node.value])


def _image_id(image: object) -> str:
    """A tag can be moved to other content."""
    if not isinstance(image, str) or image == "base":
        return ""
    from cleanstage.sandbox.images import inspect

    return str((inspect(image) or {}).get("Id"))


@functools.cache
def _own_code() -> str:
    summary = hashlib.sha256()
    for path in sorted(Path(cleanstage.__file__).parent.rglob("*.py")):
        summary.update(path.read_bytes())
    return summary.hexdigest()
