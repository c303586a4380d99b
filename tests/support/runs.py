"""Run folders made from records without a container, and runs watched from outside."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from cleanstage.container.engine import RUN_LABEL, client
from cleanstage.runs import files
from cleanstage.runs.folder import open_run, record_path
from cleanstage.runs.manifest import Manifest
from cleanstage.runs.writer import writing
from cleanstage.trial.record import Record


def record(task, status="pass", agent="a", repeat=1, **fields):
    name = f"{agent}-{task}-{repeat}".replace("/", "_")
    return Record(**{"id": name} | fields, task=task, agent=agent, repeat=repeat, status=status)


def make_run(folder, records, *, tasks=None, agents=None, **manifest):
    """`tasks` and `agents` give facts by name. A `not_run` record is planned, but not written."""
    records = list(records)
    planned = {r.id: {"id": r.id, "task": r.task, "agent": r.agent, "repeat": r.repeat} for r in records}
    facts = {
        "run_id": Path(folder).name,
        "suite": {"name": "shop"},
        "repeats": max(r.repeat for r in records),
        "tasks": {r.task: {} for r in records} | (tasks or {}),
        "agents": {r.agent: {} for r in records} | (agents or {}),
        "trials": list(planned.values()),
    }
    with writing(Path(folder), new=True) as writer:
        writer.begin(Manifest.model_validate(facts | manifest))
    for r in records:
        if r.status != "not_run":
            record_path(Path(folder), r.id, r.attempt).write_bytes(files.encode(r))
    return open_run(folder)


@contextmanager
def started(*arguments, env=None):
    """The command line in the background, with its output in one pipe."""
    process = subprocess.Popen(
        [sys.executable, "-m", "cleanstage", *map(str, arguments)],
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def eventually(holds, seconds=500):
    """The default allows for a first bake, with its base image."""
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came to hold"
        time.sleep(0.05)


def record_files(folder):
    return sorted(Path(folder).glob("trials/*.json"))


def containers_of(folder):
    label = f"{RUN_LABEL}={open_run(folder).manifest.run_id}"
    return client().api.containers(all=True, filters={"label": label})


def verdicts(run):
    """All of a run that must not depend on where, or in how many parts, it ran."""
    return [(r.id, r.status, r.start_fingerprint, r.checks, r.changes) for r in run.trials]
