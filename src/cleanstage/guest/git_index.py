"""Git's index, which `git status` and `git diff` rewrite to note the files' times and inodes."""

from __future__ import annotations

import os

_LARGEST = 2**26
# Version 4 compresses its names, and is compared as any other file is.
_HEADERS = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")
_HAS_MORE_FLAGS = 0x40


def stages_the_same(one: str, other: str) -> bool:
    """Whether two index files stage the same contents, under the same names and modes."""
    try:
        return _staged(one) == _staged(other)
    except (OSError, ValueError, IndexError):
        return False


def _staged(file: str) -> list[bytes]:
    """Each entry's mode, object, flags and name. The agent wrote the file, so Git is not run on it."""
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as source:
        data = source.read(_LARGEST)
    if not data.startswith(_HEADERS):
        raise ValueError("no index")
    entries, at = [], 12
    for _ in range(int.from_bytes(data[8:12], "big")):
        name = at + (64 if data[at + 60] & _HAS_MORE_FLAGS else 62)
        end = data.index(b"\0", name)
        entries.append(data[at + 24 : at + 28] + data[at + 40 : end])
        # One to eight zeros fill an entry up to a multiple of eight bytes.
        at += (end - at) // 8 * 8 + 8
    return entries
