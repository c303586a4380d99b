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
from cleanstage.sandbox import requirements
from cleanstage.settings import cache_dir
from cleanstage.suite.digests import digest
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.suite.world import World
from cleanstage.trial.tool_files import ToolFiles


class Cache:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._worlds: dict[str, str | None] = {}
        self._checks: dict[Path, str] = {}
        modules = ToolFiles.read([tool.file for tool in suite.tools if tool.file], suite.sources).sources
        packages = [requirements.key(tool.server.pip) for tool in suite.tools if tool.server]
        self._shared = digest(
            [_own_code(), suite.system, suite.ignore, suite.tools, modules, packages], hide=suite.sources
        )

    def key(self, task: Task, options: Any) -> str | None:
        """None where the result rests on something that no hash can stand for."""
        world = self._suite.world_of(task)
        if (written := repr(world)) not in self._worlds:
            self._worlds[written] = self._world(world)
        if self._worlds[written] is None:
            return None
        code = [self._code(check.python.file) for check in task.all_checks if check.python]
        return digest([self._shared, self._worlds[written], task, self._suite.limits_of(task), code, options])

    def _world(self, world: World) -> str | None:
        if world.external or world.network or (image := _image_id(world.image)) is None:
            return None
        # A file of requirements may name further files.
        packages = [requirements.key(pip) for pip in (world.pip, *(own.pip for own in world.own_services))]
        return digest([world, image, packages], hide=self._suite.sources, git=world.git_history)

    def _code(self, file: Path) -> str:
        """A check's file, the modules beside it that it imports, and the paths that those name."""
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
        if key is None or _may_be_chance(result):
            return
        # A cache that cannot be written costs time, and no result.
        with suppress(OSError):
            folder = cache_dir("audits")
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(encode(result))
            os.replace(file.name, folder / f"{key}.json")


def _may_be_chance(result: TaskAudit) -> bool:
    """A busy machine is enough to fail a reference or to cut a search short. That must not stick."""
    faulted = {finding.control for finding in result.findings if finding.severity == "error"}
    unfinished = any(gap.control == "exposure" for gap in result.not_covered)
    return bool(result.errors or faulted & {"start", "reference"} or unfinished)


def _named(module: Path, source: str) -> Iterator[Path]:
    """Such as the `expected.json` or the folder `answers/` from which a check reads its values."""
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(source.encode(errors="surrogateescape"))):
            if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                # An absolute path is the container's, and "" or ".." is seldom meant as a folder.
                is_name = not os.path.isabs(text) and text.strip("./")
                if is_name and os.path.exists(module.parent / text):
                    yield module.parent / text


def _image_id(image: object) -> str | None:
    """A tag can be moved to other content. None for one that is yet to be pulled."""
    if not isinstance(image, str) or image == "base":
        return ""
    from cleanstage.sandbox.images import inspect

    found = inspect(image)
    return str(found["Id"]) if found else None


@functools.cache
def _own_code() -> str:
    summary = hashlib.sha256()
    for path in sorted(Path(cleanstage.__file__).parent.rglob("*.py")):
        summary.update(path.read_bytes())
    return summary.hexdigest()
