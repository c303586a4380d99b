"""One small world with all four core stores, so that many tests share one bake."""

import functools
import tempfile
import uuid
from pathlib import Path

from cleanstage.models.gateway import Gateway
from cleanstage.runs.schedule import run_trials
from cleanstage.suite.loading.load import load
from cleanstage.trial.preparing.preparer import Preparer
from tests.support.commands import ROOT, write_files

SEEDS = ROOT / "fixtures" / "shop"
WORLD = {
    "postgres": [str(SEEDS / "shop.sql")],
    "sqlite": {"ledger": [str(SEEDS / "ledger.sql")]},
    "files": str(SEEDS / "workspace"),
    "memory": str(SEEDS / "memory.jsonl"),
}
REFUND = {"sql": {"query": "update orders set status = 'refunded' where id = 'o1'"}}
REFUNDED = {"sql": "select status from orders where id = 'o1'", "equals": "refunded"}
TASK = {"id": "refund", "prompt": "Refund order o1.", "checks": [REFUNDED], "may_change": ["*"]}
# Seconds for a limit that a hanging step is to meet, and that the steps around it must stay far below.
BRIEF = 8


def sql(query, **more):
    return {"sql": {"query": query, **more}}


def shell(command):
    return {"shell": {"command": command}}


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="cleanstage-tests-")


def write_suite(folder=None, *, beside=None, world=None, **keys):
    """A suite on the shop's world. `beside` maps the names of further files to their content."""
    folder = folder or Path(tempfile.mkdtemp(dir=_scratch().name))
    suite = {"name": "shop", "tools": ["sql", "shell", "files", "memory"], "tasks": [TASK]}
    suite |= {"world": WORLD | (world or {})} | keys
    return write_files(folder, {"suite.yaml": suite, **(beside or {})})


def run_suite(folder, agents, *, isolation="container", start_check=True):
    """The records of every agent on every task, in that order."""
    suite = load(folder)
    preparer = Preparer(suite, f"test-{uuid.uuid4().hex[:12]}", start_check=start_check)
    preparer.warm(suite.tasks, agents)
    specs = [preparer.spec(task, agent) for agent in agents for task in suite.tasks]
    with Gateway(backoff=0) as gateway:
        records = {record.id: record for record in run_trials(specs, isolation=isolation, gateway=gateway)}
    return [records[spec.id] for spec in specs]


def play(*steps, suite=None, **task):
    """The record of one script on one task. `task` and `suite` replace keys of the defaults."""
    folder = write_suite(tasks=[TASK | task], agents={"script": {"script": list(steps)}}, **suite or {})
    return run_suite(folder, ["script"])[0]


def results(record):
    """What each tool call returned."""
    return [message.content for message in record.transcript if message.role == "tool"]
