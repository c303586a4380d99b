import signal

import pytest

from cleanstage.guest.state import state
from cleanstage.guest.system import watchdog

LIMIT = 1000


class SharedDisk:
    """A disk that a trial shares with a neighbour."""

    def __init__(self):
        self.ours = self.counts = 0
        self.theirs = 10**6
        self.use = watchdog.DiskUse(LIMIT, lambda: 10**9 - self.ours - self.theirs, self.count)

    def count(self):
        self.counts += 1
        return self.ours

    def is_over_after(self, ours, theirs):
        self.ours += ours
        self.theirs += theirs
        return self.use.is_over_limit()


@pytest.mark.parametrize("neighbour", [0, 30, 5000, -25, -5000], ids="neighbour writes {}".format)
def test_a_hog_is_found_soon_after_its_limit_whether_a_neighbour_fills_or_frees_the_disk(neighbour):
    disk = SharedDisk()
    while not disk.is_over_after(10, neighbour) and disk.ours < 2 * LIMIT:
        pass
    assert LIMIT < disk.ours <= LIMIT * 1.1


def test_a_trial_is_not_blamed_for_what_a_neighbour_writes():
    disk = SharedDisk()
    assert not any(disk.is_over_after(9, 5000) for _ in range(100))


def test_the_files_of_a_trial_that_writes_little_are_never_counted():
    disk = SharedDisk()
    assert not any(disk.is_over_after(1, 0) for _ in range(100))
    assert disk.counts == 0


def test_a_command_that_the_kernel_killed_for_its_files_size_is_a_hog_though_the_file_is_gone(monkeypatch):
    monkeypatch.setattr(state, "trial", {"disk": 1000})
    monkeypatch.setattr(watchdog, "_free_bytes", lambda: 10_000)
    monkeypatch.setattr(watchdog.processes, "kill", lambda users: None)
    dog = watchdog.Watchdog()
    dog._counters, dog._watching = {}, True
    dog.arm()
    dog.note_exit(1)
    assert dog.breach() is None
    dog.note_exit(128 + signal.SIGXFSZ)
    assert dog.breach()[0] == "disk_limit"
