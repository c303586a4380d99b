import signal

from cleanstage.guest.state import state
from cleanstage.guest.system import watchdog


def test_a_hog_is_found_though_a_neighbour_frees_more_than_it_writes(monkeypatch):
    free = iter([10_000, 10_100, 15_000])
    monkeypatch.setattr(state, "trial", {"disk": 1000})
    monkeypatch.setattr(watchdog, "_free_bytes", lambda: next(free))
    monkeypatch.setattr(watchdog.processes, "kill", lambda users: None)
    dog = watchdog.Watchdog()
    dog._counters, dog._watching, dog._measure = {}, True, lambda limit: 1500
    dog.arm()
    assert dog.breach() is None  # too little has moved to be worth a count
    assert dog.breach()[0] == "disk_limit"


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
