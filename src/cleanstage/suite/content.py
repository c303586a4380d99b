"""The content behind a suite's paths: listed, hashed and packed the same way on every machine."""

import hashlib
import io
import json
import os
import time
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from cleanstage.errors import InputError

# What tools leave beside the code. A virtual environment and a run folder are known by a file in them.
_LITTER = frozenset({"__pycache__", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_FOLDER_MARKS = ("pyvenv.cfg", ".cleanstage-output")
# Seconds. A file that is younger may change again without its times moving, so its digest is not kept.
_COARSEST_CLOCK = 2


def walk(root: Path, *, hide: Collection[Path] = (), git: bool = False) -> Iterator[tuple[str, Path]]:
    """Each folder, file and link below `root` with its relative name, in a fixed order.

    A file is its own only entry. Links are listed, not followed.
    """
    if not root.is_dir():
        yield root.name, root.resolve()
        return
    hidden = {path.resolve() for path in hide}

    def below(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
        for path in sorted(folder.iterdir()):
            if path.name in _LITTER or path in hidden or (path.name == ".git" and not git):
                continue
            if path.is_symlink() or path.is_file():
                yield prefix + path.name, path
            elif path.is_dir() and not any((path / mark).exists() for mark in _FOLDER_MARKS):
                yield prefix + path.name, path
                yield from below(path, f"{prefix}{path.name}/")

    try:
        yield from below(root.resolve(), "")
    except OSError as error:
        raise unreadable(error) from None


def unreadable(error: OSError) -> InputError:
    return InputError(f"cannot read it: {error.strerror}", file=error.filename, mend="Check its permissions.")


def digest(value: Any, *, hide: Collection[Path] = (), git: bool = False) -> str:
    """The hash of models and plain data, in which a path stands for its content.

    Fields at their default are left out, so a key that a later release adds moves no hash.
    """

    def plain(item: Any) -> Any:
        if isinstance(item, BaseModel):
            fields = type(item).model_fields
            return {
                key: plain(field)
                for key, field in item
                if field != fields[key].get_default(call_default_factory=True)
                or (key == "equals" and key in item.model_fields_set)
            }
        if isinstance(item, Path):
            # A SQLite database's latest rows may be in the file beside it.
            journal = Path(f"{item.resolve()}-wal")
            beside = [(journal.name, journal)] if journal.is_file() and journal.stat().st_size else []
            return [
                (name, _digest_entry(path, item)) for name, path in (*walk(item, hide=hide, git=git), *beside)
            ]
        if isinstance(item, dict):
            return {str(key): plain(field) for key, field in item.items()}
        if isinstance(item, list | tuple):
            return [plain(field) for field in item]
        return item

    return hashlib.sha256(json.dumps(plain(value), sort_keys=True, default=str).encode()).hexdigest()


def _digest_entry(path: Path, root: Path) -> str:
    try:
        if path.is_symlink():
            # The seeds of databases, documents and mail are read through links.
            target = Path(os.path.realpath(path))
            outside = not target.is_relative_to(root.resolve()) and os.path.isfile(target)
            behind = f" to {_digest_entry(target, root)}" if outside and os.access(target, os.R_OK) else ""
            return f"link {os.readlink(path)}{behind}"
        if path.is_dir():
            return "folder"
        facts = path.stat()
        settled = time.time() - facts.st_ctime > _COARSEST_CLOCK
        read = _digest_file if settled else _digest_file.__wrapped__
        return f"{_mode(facts):o} {read(path, facts.st_size, facts.st_ctime_ns)}"
    except OSError as error:
        raise unreadable(error) from None


@lru_cache(maxsize=65536)
def _digest_file(path: Path, _size: int, _changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _mode(facts: os.stat_result) -> int:
    return 0o755 if facts.st_mode & 0o100 else 0o644


def write_tar(root: Path, out: IO[bytes], *, hide: Collection[Path] = (), git: bool = False) -> None:
    """Packs what `walk` lists. Of the host's metadata only the executable bit goes along."""
    import tarfile

    with tarfile.open(fileobj=out, mode="w|") as archive:
        for name, path in walk(root, hide=hide, git=git):
            entry = tarfile.TarInfo(name)
            if path.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
                archive.addfile(entry)
            elif path.is_dir():
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(entry)
            else:
                facts = path.stat()
                entry.size, entry.mode = facts.st_size, _mode(facts)
                with path.open("rb") as file:
                    archive.addfile(entry, file)


def pack(root: Path, *, hide: Collection[Path] = ()) -> bytes:
    out = io.BytesIO()
    try:
        write_tar(root, out, hide=hide)
    except OSError as error:
        raise unreadable(error) from None
    return out.getvalue()


def only_file(packed: bytes) -> bytes:
    """The content of a single file that `pack` packed."""
    import tarfile

    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        file = archive.extractfile(archive.getmembers()[0])
        return file.read() if file else b""
