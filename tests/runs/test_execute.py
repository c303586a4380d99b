"""The error policy and the scheduler, with trials that are plain functions."""

import errno
import os
import resource
import shutil
import signal
import threading
import time
import weakref
from types import SimpleNamespace

import pytest

from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.runs import files
from cleanstage.runs.capacity import Jobs
from cleanstage.runs.execute import execute
from cleanstage.runs.folder import open_run
from cleanstage.runs.writer import writing
from cleanstage.watcher import Watcher
from tests.support.runs import make_run, record


class Scripted:
    def __init__(self, trial, jobs):
        self.trial, self.jobs, self.aborted = trial, Jobs(jobs, "the test"), threading.Event()

    def run(self, spec):
        planned, attempt = spec
        return record(planned.task, attempt=attempt, **self.trial(planned.task, attempt))

    def abort(self):
        self.aborted.set()


def plan(folder, count, **manifest):
    make_run(folder, [record(f"t{n}", "not_run") for n in range(count)], **manifest)


def work(folder, trial, jobs=1, watcher=None):
    executor = trial if isinstance(trial, Scripted) else Scripted(trial, jobs)
    with writing(folder) as writer:
        return execute(writer, open_run(folder).manifest, lambda *spec: spec, executor, watcher or Watcher())


def history(run):
    return {trial.task: [each.status for each in run.attempts(trial)] for trial in run.trials}


def test_each_status_is_retried_and_resumed_as_the_table_says(tmp_path):
    statuses = {"t0": "pass", "t1": "fail", "t2": "invalid_start", "t3": "env_error", "t4": "scorer_error"}
    plan(tmp_path, 5, policy={"retries": 2})
    work(tmp_path, lambda task, _: {"status": statuses[task]}, jobs=3)
    assert history(work(tmp_path, lambda *_: {"status": "pass"})) == {
        "t0": ["pass"],
        "t1": ["fail"],
        "t2": ["invalid_start", "pass"],
        "t3": ["env_error", "env_error", "env_error", "pass"],
        "t4": ["scorer_error"],
    }


def test_a_damaged_record_is_kept_and_its_trial_run_again(tmp_path):
    make_run(tmp_path, [record("t0")])
    (tmp_path / "trials/a-t0-1.1.json").write_text("{")
    run = work(tmp_path, lambda *_: {"status": "fail"})
    assert history(run) == {"t0": ["env_error", "fail"]}
    assert "trials/a-t0-1.1.json" in run.warnings[0]


def test_a_fatal_failure_stops_the_run_at_once_and_resumably(tmp_path):
    plan(tmp_path, 10)
    run = work(tmp_path, lambda *_: {"status": "env_error", "fatal": True, "detail": "the key was refused"})
    assert (run.counts["env_error"], run.counts["not_run"], str(run.stopped)) == (1, 9, "the key was refused")
    assert work(tmp_path, lambda *_: {}).counts["pass"] == 10


def test_a_run_in_which_nothing_works_gives_up(tmp_path):
    plan(tmp_path, 100)
    run = work(tmp_path, lambda *_: {"status": "env_error", "detail": "refused"})
    assert (run.counts["env_error"], run.counts["not_run"]) == (25, 75)
    assert "25 trials in a row" in str(run.stopped)


def test_as_many_trials_run_at_once_as_asked_and_no_more(tmp_path):
    plan(tmp_path, 12)
    together, inside, most = threading.Barrier(4, timeout=30), set(), []

    def trial(task, _):
        inside.add(task)
        together.wait()
        most.append(len(inside))
        together.wait()
        inside.remove(task)
        return {}

    assert work(tmp_path, trial, jobs=4).counts["pass"] == 12
    assert max(most) == 4


def test_records_are_not_kept_in_memory(tmp_path):
    plan(tmp_path, 50)
    seen, held = [], []

    class Remembering(Scripted):
        def run(self, spec):
            made = super().run(spec)
            seen.append(weakref.ref(made))
            return made

    class Counting(Watcher):
        def finished(self, attempt):
            held.append(sum(each() is not None for each in list(seen)))

    run = work(tmp_path, Remembering(lambda *_: {}, jobs=2), watcher=Counting())
    assert run.counts["pass"] == 50
    assert max(held) <= 10


def test_ctrl_c_keeps_what_was_scored_and_blames_no_trial_for_being_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr("cleanstage.runs.schedule._GRACE_SECONDS", 30)
    plan(tmp_path, 6, isolation="shared")
    together = threading.Barrier(2, timeout=30)

    def trial(task, _):
        if task in ("t0", "t1"):
            return {}
        if together.wait():
            time.sleep(1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert executor.aborted.wait(30)
        return {"status": "fail" if task == "t2" else "env_error"}

    executor = Scripted(trial, 2)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            work(tmp_path, executor)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert [r.status for r in open_run(tmp_path).trials] == ["pass", "pass", "fail"] + ["not_run"] * 3


def test_a_second_runner_on_the_same_folder_is_refused(tmp_path):
    plan(tmp_path, 1)
    with writing(tmp_path), pytest.raises(InputError, match="another cleanstage is running"):
        work(tmp_path, lambda *_: {})
    assert work(tmp_path, lambda *_: {}).counts["pass"] == 1


def test_a_new_run_overwrites_nothing(tmp_path):
    plan(tmp_path / "run", 1)
    (tmp_path / "notes.txt").write_text("mine")
    for path, message in (("run", "cleanstage resume"), (".", "not empty"), ("notes.txt", "a file")):
        with pytest.raises(InputError, match=message), writing(tmp_path / path, new=True):
            pass
    assert sorted(os.listdir(tmp_path)) == ["notes.txt", "run"]


@pytest.mark.parametrize("offset", [0, 1, 100, 4096, 9000])
def test_a_write_that_fails_at_any_offset_loses_no_earlier_trial(tmp_path, offset):
    make_run(tmp_path, [record("t0"), record("t1", "not_run")])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with writing(tmp_path) as writer:
        resource.setrlimit(resource.RLIMIT_FSIZE, (offset, limits[1]))
        try:
            writer.keep(record("t1", detail="x" * 10_000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "a-t1-1 is lost" in str(writer.failure)
    assert os.listdir(tmp_path / "trials") == ["a-t0-1.1.json"]
    assert history(work(tmp_path, lambda *_: {})) == {"t0": ["pass"], "t1": ["pass"]}


class SmallDisk:
    """Holds `room` bytes. With a `neighbour`, all that is free once it has filled is taken by another."""

    def __init__(self, folder, room, monkeypatch, *, neighbour=False):
        self.folder, self.room, self.neighbour, self.full = folder, room, neighbour, False
        self._write, self._lock = files.write_whole, threading.Lock()
        monkeypatch.setattr(files, "write_whole", self.write)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=room, free=self.free()))

    def free(self):
        return self.room - sum(each.stat().st_size for each in (self.folder / "trials").iterdir())

    def write(self, path, content):
        with self._lock:
            if len(content) > self.free():
                self.full = True
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self._write(path, content)
            if self.full and self.neighbour:
                self.room -= self.free()


@pytest.mark.parametrize("neighbour", [False, True])
def test_a_full_disk_stops_the_run_and_loses_no_finished_trial(tmp_path, monkeypatch, neighbour):
    plan(tmp_path, 30)
    disk, finished = SmallDisk(tmp_path, 300_000, monkeypatch, neighbour=neighbour), []
    run = work(tmp_path, lambda task, _: finished.append(task) or {"detail": "x" * 10_000}, jobs=3)
    assert 5 < len(finished) < 30
    assert {trial.task for trial in run.trials if trial.scored} == set(finished)
    assert "No space left on device. Every finished trial was saved" in str(run.stopped)
    disk.room, disk.full = 10**9, False
    assert list(history(work(tmp_path, lambda *_: {})).values()) == [["pass"]] * 30


def test_no_trial_starts_on_a_disk_that_is_full_already(tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    plan(tmp_path, 1)
    monkeypatch.setattr("cleanstage.runs.writer._allocate", no_room)
    with pytest.raises(EnvironmentFailure, match="No space left on device\nMend: Make room"):
        work(tmp_path, lambda *_: pytest.fail("a trial began"))
