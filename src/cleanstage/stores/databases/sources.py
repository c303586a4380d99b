"""What each of a database's seeds is, and the order in which a folder's files load."""

import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from cleanstage.errors import InputError
from cleanstage.files.content import walk
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.tables import SPREADSHEET_SUFFIXES, TABLE_SUFFIXES
from cleanstage.files.text import open_bytes, suffix

Kind = Literal["script", "table", "archive", "sqlite"]

_SCRIPTS = (".sql", ".psql", ".pgsql", ".ddl")
_DATABASES = (".dump", ".backup", ".pgdump", ".tar", ".db", ".sqlite", ".sqlite3")
# The ways back of golang-migrate, sqlx, Diesel and Flyway.
_UNDO = re.compile(r"(^|[./])(down|rollback|undo)\.sql(\.gz)?$|(^|/)U\d[\d._]*__")
# `3_scale_down.sql` is a way back only beside its way up.
_MAYBE_UNDO = re.compile(r"(.*)([_-])(?:down|rollback|undo)(\.sql(?:\.gz)?)")
# Where goose, dbmate and sql-migrate start the way back inside a file.
DOWN_MARK = re.compile(r"--\s*(\+goose\s+down|migrate:down|\+migrate\s+down)\b", re.IGNORECASE)
# Data that no seed can be.
_PACKED_SUFFIXES = (".zip", ".bz2", ".xz", ".zst", ".zstd", ".lz4", ".7z", ".rar", ".tgz", ".tbz2", ".txz")
_OTHER_TABLES = (
    *(".parquet", ".avro", ".orc", ".feather", ".arrow", ".bson", ".dbf", ".dta", ".sav", ".sas7bdat"),
    *(".duckdb", ".mdb", ".accdb", ".xlsb", *SPREADSHEET_SUFFIXES),
)
_HIDDEN = re.compile(r"(^|/)(\.|~\$|meta/)")
_NO_DATA = re.compile(r"(?i)(^|/)(readme|licen[cs]e|changelog)[^/]*$|\.(md|rst)$|-(wal|shm|journal)$")
_UNPACK = "Unpack it, or pack it with gzip."
_PACKED = {b"PK\x03\x04": "zip", b"\xfd7zXZ": "xz", b"BZh": "bzip2", b"\x28\xb5\x2f\xfd": "zstd"}


def sources(seeds: list[Path], private_paths: PrivatePaths) -> Iterator[tuple[Kind, Path]]:
    """`private_paths` lists files that no folder may bring in, such as the suite's own tasks."""
    for seed in seeds:
        if not seed.is_dir():
            yield _kind(seed), seed
        elif (seed / "toc.dat").exists():
            yield "archive", seed
        else:
            yield from _folder(seed, private_paths)


def _kind(path: Path) -> Kind:
    if suffix(path) in TABLE_SUFFIXES:
        return "table"
    with open_bytes(path) as file:
        head = file.read(512)
    if head.startswith(b"PGDMP") or head[257:262] == b"ustar":
        return "archive"
    if head.startswith(b"SQLite format 3\0"):
        return "sqlite"
    _refuse_by_suffix(path)
    if head.startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not the data", file=path, mend="Run `git lfs pull`.")
    for magic, name in _PACKED.items():
        if head.startswith(magic):
            raise InputError(f"it is packed with {name}", file=path, mend=_UNPACK)
    return "script"


def _refuse_by_suffix(path: Path) -> None:
    if suffix(path) in _PACKED_SUFFIXES:
        raise InputError(f"it is packed as {suffix(path)}", file=path, mend=_UNPACK)
    if suffix(path) in SPREADSHEET_SUFFIXES:
        raise InputError("a workbook cannot be read", file=path, mend="Save each sheet as CSV.")
    if suffix(path) in _OTHER_TABLES:
        raise InputError(f"a {suffix(path)} file cannot be read", file=path, mend="Export each table as CSV.")


def _folder(folder: Path, private_paths: PrivatePaths) -> list[tuple[Kind, Path]]:
    """Scripts in the order of their versions, and then tables."""
    seeds, others = _sorted_out(folder, private_paths)
    for path in filter(Path.is_file, others):
        # Other files may have nothing to do with the database, and `passed_over` names them.
        if suffix(path) in SPREADSHEET_SUFFIXES or suffix(path.with_suffix("")) in _SCRIPTS + TABLE_SUFFIXES:
            _refuse_by_suffix(path)
    if not seeds:
        mend = "Put .sql, .csv or .json files in it. For migrations that are programs, use `migrate`."
        raise InputError("this folder holds no seeds", file=folder, mend=mend)
    return sorted(((_kind(path), path) for path in seeds), key=lambda source: source[0] == "table")


def passed_over(seeds: list[Path], private_paths: PrivatePaths) -> list[Path]:
    """What the seeds' folders hold that is not loaded, though it may have been meant to be."""
    folders = (seed for seed in seeds if seed.is_dir() and not (seed / "toc.dat").exists())
    return [path for folder in folders for path in _sorted_out(folder, private_paths)[1]]


def _sorted_out(folder: Path, private_paths: PrivatePaths) -> tuple[list[Path], list[Path]]:
    """A folder's seeds, and its other files and links but for those that are plainly none."""
    files = {
        name: path
        for name, path in walk(folder, private_paths=private_paths)
        if (path.is_symlink() or path.is_file()) and not _UNDO.search(name) and not _HIDDEN.search(name)
    }
    names = sorted((name for name in files if not _undoes(name, files)), key=_version)
    seeds = [name for name in names if suffix(files[name]) in _SCRIPTS + _DATABASES + TABLE_SUFFIXES]
    # `orders.csv.zip` or `orders.xlsx` beside `orders.csv` is where that came from.
    loaded = {*seeds, *(_stem(name.removesuffix(".gz")) for name in seeds)}
    others = [name for name in names if not {name, _stem(name)} & loaded and not _NO_DATA.search(name)]
    return [files[name] for name in seeds], [files[name] for name in others]


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]


def _undoes(name: str, names: Collection[str]) -> bool:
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
