"""Results of a task's audit, kept under the hash of all that could change them."""

import functools
import hashlib
import json
import os
import tempfile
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


class Cache:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._worlds: dict[str, str] = {}
        shared = suite.model_dump(include={"system", "ignore", "limits"})
        self._shared = digest([_own_code(), shared, suite.tools], hide=suite.sources)

    def key(self, task: Task, options: Any) -> str | None:
        """None where the result rests on something outside the suite: an external service, or the network."""
        world = self._suite.world_of(task)
        if world.external or world.network:
            return None
        if (written := repr(world)) not in self._worlds:
            content = digest(world, hide=self._suite.sources, git=world.git_history)
            self._worlds[written] = content + _image_id(world.image)
        return digest([self._shared, self._worlds[written], task, options])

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
