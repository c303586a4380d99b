"""Turns a Harbor task, or a folder of them, into a suite."""

import os
import shutil
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.files.document import Document
from cleanstage.files.explain import validate
from cleanstage.files.writing import new_folder
from cleanstage.interop.harbor.source import find_tasks
from cleanstage.interop.harbor.task import Conversion, Options
from cleanstage.interop.output import Imported, Note, write_yaml
from cleanstage.suite.tasks import Task


def import_harbor(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    root: bool = False,
    network: bool = False,
    images: Mapping[str, str] | None = None,
    keep_alive: Sequence[str] = (),
) -> Imported:
    """Writes the suite into the new folder `out`.

    `root` and `network` go to the tasks that have them under Harbor. `images` maps globs of image names to
    local images, of which `base` is cleanstage's own.
    """
    sources = find_tasks(Path(source))
    if any(Path(out).resolve().is_relative_to(task.folder) for task in sources):
        raise InputError("it lies inside a task", mend="Give --out a folder elsewhere.", file=out)
    unused = dict(images or {})

    def map_image(image: str) -> str:
        for pattern, local in (images or {}).items():
            if any(fnmatchcase(name, pattern) for name in _spellings(image)):
                unused.pop(pattern, None)
                return local
        return image

    options = Options(root, network, map_image, keep_alive)
    tasks, skipped, notes = [], [], []
    with new_folder(Path(out)) as folder:
        for task in sources:
            conversion = Conversion(task, options)
            if converted := _convert(conversion, folder):
                tasks.append(converted)
            else:
                skipped.append(task.id)
            notes += conversion.notes
        if not tasks:
            causes = "; ".join(f"{note.task} has {note.feature}" for note in notes)
            mend = "See docs/harbor.md for what is supported."
            raise InputError(f"no task can be imported: {causes}", mend=mend, file=source)
        notes += [Note(feature=f"--map-image {pattern}", detail="matches no image") for pattern in unused]
        if not keep_alive:
            detail = "Harbor leaves the agent's running for the tests, and this suite stops them"
            notes.append(
                Note(feature="background processes", detail=f"{detail}. Give --keep-alive for a server")
            )
        suite = {
            "name": Path(source).resolve().name,
            "world": {"setup": ["mkdir -p -m 777 /logs/agent /logs/artifacts /logs/verifier /solution"]},
            "tools": ["shell"],
            "limits": {"steps": 1000, "seconds": 3600, "command_seconds": 3600},
            "tasks": tasks,
        }
        listed = [": ".join(filter(None, (note.task, note.feature, note.detail))) for note in notes]
        write_yaml(folder / "suite.yaml", suite, "\n".join(["Imported from Harbor's format.", *listed]))
    return Imported(out=Path(out), tasks=[task["id"] for task in tasks], skipped=skipped, notes=notes)


def _convert(conversion: Conversion, folder: Path) -> dict[str, Any] | None:
    place = Path("tasks", conversion.source.id)
    if not (obstacles := conversion.obstacles()):
        task = conversion.write(folder, place)
        try:
            validate(Task, Document(folder / "suite.yaml", task))
        except InputError as error:
            obstacles = [f"a value that no suite can hold ({error.cause})"]
            conversion.notes.clear()
            shutil.rmtree(folder / place)
        else:
            return task
    for feature in obstacles:
        conversion.note(feature, "not supported, so the task is skipped")
    return None


def _spellings(image: str) -> set[str]:
    short = image.removeprefix("docker.io/").removeprefix("library/").partition("@")[0]
    return {image, short, short.removesuffix(":latest") if ":" in short else f"{short}:latest"}
