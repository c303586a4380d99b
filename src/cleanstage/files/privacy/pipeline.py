"""Finds the files in which our output ends up by way of a pipe, as with `cleanstage run . | tee log`."""

import contextlib
import os
import re
import stat
from functools import lru_cache
from pathlib import Path

_PROCESSES = Path("/proc")
_FLAGS = re.compile(r"^flags:\s*([0-7]+)$", re.MULTILINE)

Inode = tuple[int, int]
"""A device, and the number of an inode on it."""


def piped_files() -> set[Inode]:
    """What the later commands of our pipeline hold open for writing. Only Linux tells."""
    found: set[Inode] = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            facts = os.fstat(descriptor)
            if stat.S_ISFIFO(facts.st_mode):
                found |= _behind((facts.st_dev, facts.st_ino))
    return found


@lru_cache(maxsize=8)
def _behind(first: Inode) -> frozenset[Inode]:
    readers = _readers()
    files: set[Inode] = set()
    pipes = [first]
    while pipes:
        for process in readers.pop(pipes.pop(), ()):
            for facts in _written_by(process):
                if stat.S_ISFIFO(facts.st_mode):
                    pipes.append((facts.st_dev, facts.st_ino))
                elif stat.S_ISREG(facts.st_mode):
                    files.add((facts.st_dev, facts.st_ino))
    return frozenset(files)


def _readers() -> dict[Inode, list[Path]]:
    """The processes of our session, by what their stdin is."""
    readers: dict[Inode, list[Path]] = {}
    for process in _PROCESSES.glob("[0-9]*"):
        # A process may end at any moment, or be another user's.
        with contextlib.suppress(OSError):
            if os.getsid(int(process.name)) == os.getsid(0):
                facts = (process / "fd/0").stat()
                readers.setdefault((facts.st_dev, facts.st_ino), []).append(process)
    return readers


def _written_by(process: Path) -> list[os.stat_result]:
    """A file that it also reads, such as a database, is no log."""
    written = []
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(process / "fd"):
            with contextlib.suppress(OSError):
                flags = _FLAGS.search((process / "fdinfo" / descriptor).read_text())
                if flags and int(flags[1], 8) & os.O_ACCMODE == os.O_WRONLY:
                    written.append((process / "fd" / descriptor).stat())
    return written
