"""Notices when the agent exhausts memory, processes or disk, stops it, and remembers which it was."""

from __future__ import annotations

import os
import threading
import time

from cleanstage.guest import clock, layout
from cleanstage.guest.state import state
from cleanstage.guest.system import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The kernel's counts, under cgroups v2 and v1: the files, the line's name, and what it means.
_COUNTERS = {
    "out_of_memory": (("memory.events", "memory/memory.oom_control"), b"oom_kill", "ran out of memory"),
    "process_limit": (("pids.events", "pids/pids.events"), b"max", "reached its limit on processes"),
}
_INTERVAL = 0.1
_MIN_FILE_BYTES = 4096
_SIGXFSZ = 25


def _counter(files: tuple[str, ...], name: bytes) -> Callable[[], int]:
    for file in files:
        try:
            fd = os.open(f"/sys/fs/cgroup/{file}", os.O_RDONLY)
        except OSError:
            continue

        def read(fd: int = fd) -> int:
            words = os.pread(fd, 4096, 0).split()
            return int(words[words.index(name) + 1]) if name in words else 0

        return read
    return lambda: 0


def _free_bytes() -> int:
    disk = os.statvfs("/")
    return disk.f_bavail * disk.f_frsize


def _written_below(folders: list[str], skipped: set[str], since: float, enough: int) -> int:
    """The size of what changed since a moment. Links are not followed."""
    databases = tuple(f"{store.folder}/" for store in state.stores.values() if store.folder)
    total = 0
    while folders and total <= enough:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    try:
                        facts = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    # A database's file that was only opened for writing is copied up with its old mtime.
                    sealed = facts.st_mtime == layout.SEALED_MTIME and entry.path.startswith(databases)
                    if facts.st_ctime >= since and not sealed:
                        total += max(facts.st_size, facts.st_blocks * 512, _MIN_FILE_BYTES)
                    if entry.is_dir(follow_symlinks=False) and entry.path not in skipped:
                        folders.append(entry.path)
        except OSError:
            continue
    return total


def _deleted_but_open() -> int:
    sizes = {}
    for process in processes.running(state.agent):
        try:
            for name in os.listdir(f"/proc/{process.pid}/fd"):
                if os.readlink(link := f"/proc/{process.pid}/fd/{name}").endswith(" (deleted)"):
                    # On some storage drivers such a file can be opened, but has no `stat`.
                    with open(os.open(link, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                        sizes[os.readlink(link)] = file.seek(0, os.SEEK_END)
        except OSError:
            continue
    return sum(sizes.values())


class DiskUse:
    """How much a trial has written. Few storage drivers have quotas, so its files must be counted.

    Counting is slow. Free space is quick to read, but shared with other containers, so it only says when
    to count. A rise says so too, as it may hide a fall.
    """

    def __init__(self, limit: int, free_bytes: Callable[[], int], count: Callable[[], int]) -> None:
        self.limit = limit
        self._free_bytes, self._count = free_bytes, count
        self._free = free_bytes()
        self._used = self._moved = 0

    def is_over_limit(self) -> bool:
        free = self._free_bytes()
        self._moved += abs(self._free - free)
        self._free = free
        if self._moved > max((self.limit - self._used) // 2, self.limit // 16):
            self._moved = 0
            self._used = self._count()
        return self._used > self.limit


class Watchdog:
    def __init__(self) -> None:
        self._breach: tuple[str, str] | None = None
        self._counters = {reason: _counter(files, name) for reason, (files, name, _) in _COUNTERS.items()}
        self._lock = threading.Lock()
        self._watching = False
        self.on_breach: list[Callable[[], object]] = []

    def arm(self) -> None:
        """Starts a trial's watch."""
        with self._lock:
            self._breach = None
            self._counts = {reason: read() for reason, read in self._counters.items()}
            self._since = clock.real_time() - 1
            self._disk = DiskUse(state.trial["disk"], _free_bytes, self._measure)
            self._file_too_large = False
        if not self._watching:
            self._watching = True
            threading.Thread(target=self._watch, daemon=True).start()

    def breach(self) -> tuple[str, str] | None:
        """The stop reason and its explanation, once a limit was passed. The agent is stopped by then."""
        with self._lock:
            if self._breach is None and (found := self._look()):
                self._breach = found
                processes.kill([state.agent])
                for stop in self.on_breach:
                    stop()
            return self._breach

    def note_exit(self, code: int) -> None:
        """Takes the exit code of a command of the agent's.

        The kernel kills a process whose file grows to twice the disk limit. If that file was deleted, it
        goes with the process, and all of this can happen between two looks at the disk.
        """
        if code == 128 + _SIGXFSZ:
            self._file_too_large = True

    def _watch(self) -> None:
        while True:
            time.sleep(_INTERVAL)
            self.breach()

    def _look(self) -> tuple[str, str] | None:
        for reason, read in self._counters.items():
            if read() > self._counts[reason]:
                return reason, f"the container {_COUNTERS[reason][2]}"
        if self._disk.is_over_limit() or self._file_too_large:
            return "disk_limit", f"the trial wrote more than its {self._disk.limit / 2**20:,.0f} MiB of disk"
        return None

    def _measure(self) -> int:
        from cleanstage.guest.errors import ToolError
        from cleanstage.guest.system import commands

        tracked = set(state.agent_folders())
        # Most of an image's files are under /usr, which is root's but for the folders that a world tracks.
        roots_own = () if state.agent == "root" else ("/usr", layout.PRIVATE)
        skipped = {"/proc", "/sys", "/dev", *tracked, *roots_own}
        used = _written_below(list({"/", *tracked}), skipped, self._since, self._disk.limit)
        try:
            # Only their own user may look at the files that processes hold open.
            return used + int(commands.call_as(state.agent, _deleted_but_open, seconds=10))
        except (ToolError, OSError):
            return used


watchdog = Watchdog()
