"""The check `python: FILE:FUNCTION`. The function runs on the host, and is handed a `View`."""

import contextlib
import functools
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cleanstage.checks import command, file, memory, reply, sql
from cleanstage.checks.result import Failure
from cleanstage.checks.scene import Scene
from cleanstage.checks.watched import Overdue, Watch
from cleanstage.errors import CutShort, EnvironmentFailure, ScorerError
from cleanstage.models.messages import Message
from cleanstage.stores.changes import Change
from cleanstage.suite import content
from cleanstage.suite.checks import Check
from cleanstage.suite.matching import Match, Missing

# A function may run several queries and commands, each for as long as one check may take.
TIMES_A_COMMAND = 5
LEAST_SECONDS = 600

_importing = threading.Lock()
_found_beside: dict[str, Path] = {}
"""The modules that checks have imported from their own folder, each with that folder."""


class View:
    """The trial as a Python check sees it. Nothing here can write."""

    def __init__(self, scene: Scene, watch: Watch) -> None:
        self._scene, self._watch = scene, watch
        self.task: str = scene.task.id
        self.vars: dict[str, str] = dict(scene.task.vars)
        self.transcript: list[Message] = list(scene.transcript)

    def sql(self, query: str, db: str | None = None) -> list[list[Any]]:
        return list(self._read(sql.subject, Check(sql=query, db=db, exists=True)))

    def file(self, path: str) -> Any:
        """A file's text, a folder's names, or None."""
        return _or_none(self._read(file.subject, Check(file=path, equals=None)))

    def memory(self, key: str) -> Any:
        return _or_none(self._read(memory.subject, Check(memory=key, equals=None)))

    def command(self, line: str) -> str:
        """Its output. A non-zero exit fails the check."""
        return str(self._read(command.subject, Check(command=line, equals=None)))

    @property
    def reply(self) -> str:
        return str(self._read(reply.subject, Check(reply="last", equals=None)))

    @property
    def changes(self) -> list[Change]:
        """Without those that are ignored."""
        with self._watch.shielded():
            return [change.model_copy(deep=True) for change in self._scene.changes.judged()]

    def _read(self, subject: Callable[[Check, Scene], Any], check: Check) -> Any:
        # The checks after this one use the same connections.
        with self._watch.shielded():
            return subject(check, self._scene)


def _or_none(value: Any) -> Any:
    return None if isinstance(value, Missing) else value


@functools.lru_cache(maxsize=64)
def _module(path: Path, source: bytes) -> types.ModuleType:
    module = types.ModuleType(f"cleanstage_check_{abs(hash((path, source)))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with _imports_from(path.parent):
        exec(compile(source, path, "exec"), module.__dict__)
    return module


@contextlib.contextmanager
def _imports_from(folder: Path) -> Iterator[None]:
    """Two folders may each have an `expected.py`, and neither may get the other's."""
    for name in [name for name, other in _found_beside.items() if other != folder]:
        del _found_beside[name]
        sys.modules.pop(name, None)
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        for name in set(sys.modules) - before:
            top = name.partition(".")[0]
            if (top not in before or top in _found_beside) and _came_from(folder, top):
                _found_beside[name] = folder
        sys.path.remove(str(folder))


def _came_from(folder: Path, name: str) -> bool:
    """An installed package is not the folder's, though a folder of data there may have its name."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    places = (spec.submodule_search_locations or [spec.origin]) if spec else []
    return any(place and Path(place).parent == folder for place in places)


def verdict(check: Check, scene: Scene) -> Match:
    assert check.python
    path, name = check.python.file, check.python.function
    seconds = max(LEAST_SECONDS, TIMES_A_COMMAND * scene.seconds)
    watch = Watch()
    try:
        return watch.run(lambda: _call(path, name, scene, watch), seconds)
    except Overdue as overdue:
        lines = [frame.lineno for frame in overdue.stack if frame.filename == str(path)]
        raise CutShort(
            f"{name} did not return in {seconds:g} seconds"
            + ("" if lines else ", perhaps as a file of checks never finished loading"),
            file=path,
            line=lines[-1] if lines else None,
            mend="Look for a loop or a wait that never ends. If it is only slow, raise "
            f"`limits.command_seconds`: a function gets {TIMES_A_COMMAND} times as long.",
        ) from None


def _call(path: Path, name: str, scene: Scene, watch: Watch) -> Match:
    try:
        with _importing:
            function = getattr(_module(path, content.only_file(scene.assets[path])), name)
        result = function(View(scene, watch))
    except (Failure, EnvironmentFailure, ScorerError):
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        if isinstance(error, AssertionError) and frames:
            return Match(False, str(error) or f"line {frames[-1].lineno}: {frames[-1].line}")
        line = frames[-1].lineno if frames else getattr(error, "lineno", None)
        cause = f"{type(error).__name__}: {error}"
        raise ScorerError(cause, file=path, line=line, mend="Correct the function.") from None
    match result:
        case bool(passed):
            return Match(passed, f"{name} returned {passed}")
        case (bool(passed), str(detail)):
            return Match(passed, detail)
    raise ScorerError(
        f"{name} returned {result!r:.80}, which is no verdict",
        file=path,
        mend="Return True, False or (passed, detail). After assertions, end with `return True`.",
    )
