"""Writing a first suite into a folder."""

import json
import os
import shutil
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.suite.loading.schema import json_schema
from cleanstage.watcher import SILENT, Watcher

TEMPLATE = Path(__file__).parent / "template"
SCHEMA = "suite.schema.json"


def init(
    folder: str | os.PathLike[str],
    *,
    from_postgres: str | None = None,
    watcher: Watcher = SILENT,
) -> list[Path]:
    """Returns the files written. If any of them exists already, none is written."""
    folder = Path(folder)
    sources = [source for source in sorted(TEMPLATE.rglob("*")) if source.is_file()]
    template = {folder / source.relative_to(TEMPLATE): source for source in sources}
    planned = [folder / "suite.yaml", folder / "seed.sql"] if from_postgres is not None else list(template)
    for path in [*sorted(planned, key=lambda path: path.name != "suite.yaml"), folder / SCHEMA]:
        _check_free(path)
    try:
        if from_postgres is not None:
            _from_postgres(from_postgres, folder, watcher)
        else:
            for path, source in template.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, path)
        (folder / SCHEMA).write_text(json.dumps(json_schema(), indent=1) + "\n", "utf-8")
    except OSError as error:
        mend = "Choose a folder that you may write to."
        raise InputError(f"cannot write there: {error.strerror}", file=folder, mend=mend) from None
    return [*planned, folder / SCHEMA]


def _check_free(path: Path) -> None:
    mend = "Choose another folder: init overwrites nothing."
    if os.path.lexists(path):
        raise InputError("it exists already", file=path, mend=mend)
    for parent in path.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise InputError("this is a file, and a folder is needed in its place", file=parent, mend=mend)


def _from_postgres(url: str, folder: Path, watcher: Watcher) -> None:
    from cleanstage.starter.from_postgres import suite_from_postgres

    if not url.strip():
        # libpq would take this for its default server, which nobody asked for.
        raise InputError(
            "--from-postgres is empty", mend="Give postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        )
    suite_from_postgres(url, folder, watcher)
    suite = folder / "suite.yaml"
    suite.write_text(f"# yaml-language-server: $schema={SCHEMA}\n{suite.read_text('utf-8')}", "utf-8")
