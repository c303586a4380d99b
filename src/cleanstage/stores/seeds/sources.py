"""What each of a database's seeds is, and the order in which a folder's files load."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from cleanstage.errors import InputError
from cleanstage.suite.content import walk
from cleanstage.suite.tables import SPREADSHEET_SUFFIXES, TABLE_SUFFIXES
from cleanstage.suite.text import open_bytes, suffix

Kind = Literal["script", "table", "archive", "sqlite"]

_SCRIPTS = (".sql", ".psql", ".pgsql", ".ddl")
_DATABASES = (".dump", ".backup", ".pgdump", ".tar", ".db", ".sqlite", ".sqlite3")
# The ways back of golang-migrate, sqlx, Diesel and Flyway.
_UNDO = re.compile(r"(^|[./])(down|rollback|undo)\.sql(\.gz)?$|(^|/)U\d[\d._]*__")
# `3_scale_down.sql` is a way back only beside its way up.
_MAYBE_UNDO = re.compile(r"(.*)([_-])(?:down|rollback|undo)(\.sql(?:\.gz)?)")
# Where goose, dbmate and sql-migrate start the way back inside a file.
DOWN_MARK = re.compile(r"--\s*(\+goose\s+down|migrate:down|\+migrate\s+down)\b", re.IGNORECASE)
_PACKED = {b"PK\x03\x04": "zip", b"\xfd7zXZ": "xz", b"BZh": "bzip2", b"\x28\xb5\x2f\xfd": "zstd"}


def sources(seeds: list[Path], hide: Collection[Path] = ()) -> Iterator[tuple[Kind, Path]]:
    """`hide` lists files that no folder may bring in, such as the suite's own tasks."""
    for seed in seeds:
        if not seed.is_dir():
            yield _kind(seed), seed
        elif (seed / "toc.dat").exists():
            yield "archive", seed
        else:
            yield from _folder(seed, hide)


def _kind(path: Path) -> Kind:
    if suffix(path) in TABLE_SUFFIXES + SPREADSHEET_SUFFIXES:
        return "table"
    with open_bytes(path) as file:
        head = file.read(512)
    if head.startswith(b"PGDMP") or head[257:262] == b"ustar":
        return "archive"
    if head.startswith(b"SQLite format 3\0"):
        return "sqlite"
    if head.startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not the data", file=path, mend="Run `git lfs pull`.")
    for magic, name in _PACKED.items():
        if head.startswith(magic):
            raise InputError(f"it is packed with {name}", file=path, mend="Unpack it, or pack it with gzip.")
    return "script"


def _folder(folder: Path, hide: Collection[Path]) -> list[tuple[Kind, Path]]:
    """Scripts in the order of their versions, and then tables."""
    files = [
        (name, path)
        for name, path in walk(folder, hide=hide)
        if path.is_file() and not _UNDO.search(name) and not re.search(r"(^|/)(\.|~\$|meta/)", name)
    ]
    names = {name for name, _ in files}
    files = [file for file in files if not _undoes(file[0], names)]
    files.sort(key=lambda file: _version(file[0]))
    found = [(_kind(path), path) for _, path in files if suffix(path) in _SCRIPTS + _DATABASES]
    found += [("table", path) for _, path in files if suffix(path) in TABLE_SUFFIXES + SPREADSHEET_SUFFIXES]
    if not found:
        mend = "Put .sql, .csv or .json files in it. For migrations that are programs, use `migrate`."
        raise InputError("this folder holds no seeds", file=folder, mend=mend)
    return found


def _undoes(name: str, names: set[str]) -> bool:
    found = _MAYBE_UNDO.fullmatch(name)
    return found is not None and any(found.expand(up) in names for up in (r"\1\2up\3", r"\1\3"))


def _version(name: str) -> tuple[bool, list[tuple[int, int, str]]]:
    """2 before 10, Flyway's V1 before V1.1, and its repeatable scripts last."""
    version = re.sub(r"^V(\d[\d._]*?)__", lambda found: f"V{found[1].replace('_', '.')} ", name)
    parts = re.findall(r"(\d+)|(\D+)", version)
    return name.startswith("R__"), [(0, int(n), "") if n else (1, 0, text.lower()) for n, text in parts]


def table_names(path: Path) -> list[str]:
    """The names that a file's table may have: `01_orders.csv` goes into `orders`."""
    name = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    return list(dict.fromkeys([name, re.sub(r"^\d+[_. -]+(?=\D)", "", name)]))
