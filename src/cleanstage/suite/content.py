"""The content behind a suite's paths: listed and packed the same way on every machine."""

import io
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from cleanstage.errors import InputError

# What tools leave beside the code. A virtual environment and a run folder are known by a file in them.
_LITTER = frozenset({"__pycache__", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_FOLDER_MARKS = ("pyvenv.cfg", ".cleanstage-output")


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


def file_mode(facts: os.stat_result) -> int:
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
                entry.size, entry.mode = facts.st_size, file_mode(facts)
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
