"""Renames a seeded folder for a program that asks the kernel to.

Such a folder lies in the image's layer, where overlay file systems refuse with EXDEV. Copying the seed out
of that layer beforehand would cost every trial, so the folder is moved file by file when it is asked for.
"""

import errno
import functools
import json
import os
import stat
import threading

from cleanstage.guest import layout
from cleanstage.guest.stores.files.store import SUBFOLDERS
from cleanstage.guest.system import commands

_USERS = {layout.USERS[user]: user for user in ("agent", "service", "root")}
# Two moves of one folder would share its files out between them.
_moving = threading.Lock()


@functools.cache
def _seeded() -> set[str]:
    with open(SUBFOLDERS) as file:
        return set(json.load(file))


def rename(uid: int, source: str, target: str) -> int | None:
    """An errno or 0, or None if this rename is left to the kernel."""
    if any(path.startswith(("/proc/", "/dev/")) for path in (source, target)):
        return None  # /proc/self and /dev/fd lead to other places for the guest than for the caller
    if uid not in _USERS or _resolved(source) not in _seeded():
        return None
    with _moving:
        error: int | None = commands.call_as(_USERS[uid], lambda: _move(source, target), seconds=3600)
    return error


def _resolved(path: str) -> str:
    """A rename follows every link on the way but the last."""
    parent, name = os.path.split(path.rstrip("/"))
    os.stat(parent)  # `realpath` would pass over a missing folder before a `..`
    return os.path.join(os.path.realpath(parent), name)


def _move(source: str, target: str) -> int | None:
    """Runs as the caller's user, so that both paths are followed with its rights too."""
    try:
        source, target = _resolved(source), _resolved(target)
        if os.path.islink(source):
            return None
        tree = list(os.walk(source, onerror=_raise))
    except OSError:
        return None
    if f"{target}/".startswith(f"{source}/"):
        return None  # onto or into itself, which the kernel knows how to answer
    # Better no move than half of one.
    if not all(os.access(folder, os.W_OK | os.X_OK) for folder, _, _ in tree):
        return None
    before = {folder: os.stat(folder) for folder, _, _ in tree}
    try:
        _claim(source, target)
        for folder, subfolders, files in tree:
            moved = target + folder.removeprefix(source)
            for name in (*subfolders, *files):
                if f"{folder}/{name}" in before:
                    os.mkdir(f"{moved}/{name}")
                else:
                    os.rename(f"{folder}/{name}", f"{moved}/{name}")
        for folder, facts in reversed(before.items()):
            moved = target + folder.removeprefix(source)
            if os.getuid() == 0:
                os.chown(moved, facts.st_uid, facts.st_gid)  # or the suite's tools could not write there
            os.chmod(moved, stat.S_IMODE(facts.st_mode))
            os.utime(moved, ns=(facts.st_atime_ns, facts.st_mtime_ns))
            os.rmdir(folder)
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def _claim(source: str, target: str) -> None:
    """Makes `target` by renaming an empty folder from beside `source`, to fail as the real call would."""
    empty = f"{os.path.dirname(source)}/.moving-{os.urandom(8).hex()}"
    os.mkdir(empty)
    try:
        os.rename(empty, target)
    except OSError:
        os.rmdir(empty)
        raise


def _raise(error: OSError) -> None:
    raise error
