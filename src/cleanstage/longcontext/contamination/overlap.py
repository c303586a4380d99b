"""Looking for a suite's tasks in a corpus, and in the suite's own prompts, seeds and other tasks."""

import datetime
import mimetypes
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from cleanstage.errors import InputError
from cleanstage.files.content import walk
from cleanstage.files.fields import Frozen
from cleanstage.longcontext.contamination.corpus import Block, NotText, blocks, without_codes
from cleanstage.longcontext.contamination.index import TOKEN, Index, Method
from cleanstage.suite.loading.load import load
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.watcher import SILENT, Watcher

KEPT_PER_TASK = 20
_LONGEST_PASSAGE = 600


class Match(Frozen):
    task: str
    source: str
    line: int
    method: Method
    containment: float
    """The share of the task's own 3-grams that the passage holds."""
    passage: str


class Overlap(Frozen):
    suite: str
    tasks: int
    files: int
    matches: list[Match] = Field(default_factory=list)
    counts: dict[str, int] = Field(default_factory=dict)
    """All matches by task. `matches` keeps the first few of each."""
    unsearched: list[str] = Field(default_factory=list)
    """Files that may hold text that could not be read. `warnings` says why."""
    warnings: list[str] = Field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.matches and not self.unsearched

    def document(self) -> dict[str, Any]:
        return {"ok": self.ok, **self.model_dump(mode="json")}


def overlap(
    suite: Suite | str | os.PathLike[str],
    corpus: Iterable[str | os.PathLike[str]] = (),
    *,
    cutoff: datetime.date | None = None,
    watcher: Watcher = SILENT,
) -> Overlap:
    """Streams `corpus`, files or folders, against the tasks. `cutoff` is a model's stated training cutoff."""
    suite = suite if isinstance(suite, Suite) else load(Path(suite))
    roots = [Path(root) for root in corpus]
    for root in roots:
        if not root.exists():
            raise InputError("there is no such file or folder", file=root, mend="Check the corpus's path.")
    search = _Search(Index({task.id: _wording(task) for task in suite.tasks}))
    _search_suite(suite, search)
    files = 0
    for root in roots:
        watcher.doing(f"Searching {root}")
        read = sum(search.file(path, named=path == root) for path in _corpus_files(root, suite))
        if not read:
            raise InputError(
                "this folder holds no text to search", file=root, mend="Check the corpus's path."
            )
        files += read
    return Overlap(
        suite=suite.name,
        tasks=len(suite.tasks),
        files=files,
        matches=search.matches,
        counts=dict(search.counts),
        unsearched=search.unsearched,
        warnings=search.warnings + (_dated(suite, cutoff) if cutoff else []),
    )


class _Search:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.matches: list[Match] = []
        self.counts: Counter[str] = Counter()
        self.warnings: list[str] = []
        self.unsearched: list[str] = []

    def text(self, source: str, text: str, only: set[str] | None = None) -> None:
        self._blocks(source, [Block(unicodedata.normalize("NFKC", without_codes(text)))], only)

    def file(self, path: Path, *, named: bool) -> bool:
        """Returns whether it is text."""
        try:
            self._read(path)
        except NotText:
            if named:
                raise
            # An archive, a PDF or a Parquet file may well hold a task.
            if not _is_media(path):
                self._missed(path, "is not Unicode text, and was not searched. Convert it or move it out.")
            return False
        return True

    def seed(self, path: Path) -> None:
        """Seeds hold pictures and databases as a matter of course, and a task may be about a damaged file."""
        try:
            self._read(path)
        except NotText:
            pass
        except InputError as error:
            self._missed(path, f"was not searched to its end: {error.cause}. {error.mend}")

    def _read(self, path: Path) -> None:
        is_garbled = self._blocks(str(path), blocks(path), None)
        if is_garbled and not _is_media(path):
            self._missed(path, "is not all Unicode, so only a part was searched. Save it as UTF-8.")

    def _missed(self, path: Path, why: str) -> None:
        self.unsearched.append(str(path))
        self.warnings.append(f"{path} {why}")

    def _blocks(self, source: str, stream: Iterable[Block], only: set[str] | None) -> bool:
        """Returns whether any of the text could not be decoded."""
        garbled = False
        reach: dict[str, int] = {}
        for block in stream:
            text = block.text
            garbled = garbled or block.is_garbled
            own = len(text) if block.own is None else block.own
            hits = [hit for hit in self.index.search(text) if only is None or hit.task in only]
            spans = [token.span() for token in TOKEN.finditer(text)] if hits else []
            reported, reach = reach, {}
            for hit in hits:
                start, end = spans[hit.first][0], spans[hit.last][1]
                if not reported.get(hit.task, 0) <= start < own:
                    continue
                reach[hit.task] = max(reach.get(hit.task, 0), end - own)
                self.counts[hit.task] += 1
                if self.counts[hit.task] <= KEPT_PER_TASK:
                    match = Match(
                        task=hit.task,
                        source=source,
                        line=block.line + text.count("\n", 0, start),
                        method=hit.method,
                        containment=round(hit.containment, 3),
                        passage=" ".join(text[start:end].split())[:_LONGEST_PASSAGE],
                    )
                    self.matches.append(match)
        return garbled


def _is_media(path: Path) -> bool:
    kind = mimetypes.guess_type(path.name)[0] or ""
    return kind.startswith(("image/", "audio/", "video/", "font/")) or path.name == ".DS_Store"


def _wording(task: Task) -> list[str]:
    texts = [task.prompt, task.user and task.user.instructions, *(turn.user for turn in task.turns)]
    return [without_codes(text) for text in texts if text]


def _search_suite(suite: Suite, search: _Search) -> None:
    """A task that stands in a prompt as an example, or in what the agent can read, is given away."""
    search.text("the system prompt", suite.system or "")
    for name, agent in suite.agents.items():
        search.text(f"the system prompt of agent {name}", agent.system or "")
    if holdout := {task.id for task in suite.tasks if task.holdout}:
        for task in suite.tasks:
            if not task.holdout:
                search.text(f"task {task.id}, which is not held out", "\n".join(_wording(task)), holdout)
    worlds = [suite.world_of(task) for task in suite.tasks]
    roots: list[Path] = []
    for world in worlds:
        for kind in world.kinds:
            if kind.seeds_are_text:
                roots += getattr(world, kind.name) or ()
    roots += [agent.files for agent in suite.agents.values() if agent.files]
    for path in dict.fromkeys(path for root in dict.fromkeys(roots) for path in _files(root, suite)):
        search.seed(path)


def _files(root: Path, suite: Suite) -> Iterator[Path]:
    if not root.is_dir():
        return iter([root])
    return (path for _, path in walk(root, private_paths=suite.private_paths) if path.is_file())


def _corpus_files(root: Path, suite: Suite) -> Iterator[Path]:
    """Unlike a seed's, a corpus's links are followed, and no folder but Git's own is left out."""
    if not root.is_dir():
        yield root
        return

    def refuse(error: OSError) -> None:
        raise InputError(
            f"cannot read it: {error.strerror}", file=error.filename, mend="Check its permissions."
        )

    seen = {path.resolve() for path in suite.sources}
    for name, folders, files in os.walk(root.resolve(), onerror=refuse, followlinks=True):
        folder = Path(name).resolve()
        if folder in seen or folder.name in (".git", "__pycache__"):
            folders.clear()
            continue
        seen.add(folder)
        folders.sort()
        for path in (Path(name, file) for file in sorted(files)):
            # A link that leads nowhere is reported when it is read.
            if not path.exists() or (path.is_file() and path.resolve() not in seen):
                yield path


def _dated(suite: Suite, cutoff: datetime.date) -> list[str]:
    warnings = [
        f"Task {task.id} is dated {task.date}, not after the cutoff {cutoff}: the model may have seen it."
        for task in suite.tasks
        if task.date and task.date <= cutoff
    ]
    if undated := sum(task.date is None for task in suite.tasks):
        warnings.append(f"{undated} of {len(suite.tasks)} tasks have no `date` to set against the cutoff.")
    return warnings
