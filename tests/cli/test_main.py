"""What all commands share: errors, `--json` without a result, and a light start."""

import json
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from cleanstage.cli import options
from cleanstage.trial.record import Isolation
from tests.support.commands import cleanstage, cleanstage_json
from tests.support.results import trials
from tests.support.runs import make_run
from tests.support.shop import TASK, write_suite

FULL = Path("/dev/full")
needs_a_full_device = pytest.mark.skipif(not FULL.exists(), reason="this system has no /dev/full")


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run", trials("a", {"t": "P"}) + trials("b", {"t": "P"})).dir


def test_json_tells_of_bad_input(tmp_path):
    assert cleanstage_json("show", tmp_path / "gone", code=2) == {
        "ok": False,
        "error": {
            "file": str(tmp_path / "gone"),
            "line": None,
            "cause": "there is no such run",
            "mend": "Give the folder that `run` printed.",
        },
    }


def test_json_tells_of_a_bad_command_line():
    assert "--repeets" in cleanstage_json("run", ".", "--repeets", code=2)["error"]["cause"]


@needs_a_full_device
def test_a_full_disk_under_an_output_is_the_environments_fault_and_costs_no_result(run):
    done = cleanstage("resume", run, "--junit", FULL, "--json")
    assert (done.returncode, json.loads(done.stdout)["counts"]["pass"]) == (3, 2)
    assert "/dev/full: cannot be written: No space left on device\nMend: Make room" in done.stderr


@needs_a_full_device
def test_a_log_on_a_full_disk_is_not_taken_for_a_failed_gate(run):
    with FULL.open("w") as log:
        command = [sys.executable, "-m", "cleanstage", "show", run]
        assert subprocess.run(command, stdout=log, stderr=log, timeout=300).returncode == 3


@pytest.mark.parametrize("command", [["replay"], ["audit"], ["swap", "--agent", "a"], ["compare"]])
def test_a_bad_output_is_refused_before_anything_is_read(tmp_path, command):
    error = cleanstage_json(*command, tmp_path / "gone", "--junit", tmp_path, code=2)["error"]
    assert error["cause"] == "cannot be written: it is a folder"


def test_a_run_and_its_summary_pay_for_no_heavy_import(run):
    done = cleanstage("resume", run, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert {"cleanstage.api.resume", "cleanstage.report.pages.run"} <= imported
    assert not imported & {"numpy", "scipy", "jinja2", "httpx", "rich.progress"}


@pytest.mark.parametrize("command", [[], ["clean"], ["import", "harbor"]])
def test_help_shows_no_value_beside_a_flag(command):
    shown = cleanstage(*command, "--help").stdout
    assert "Show this message" in shown
    assert "bool" not in shown.lower()


def test_a_count_takes_the_right_form_of_its_noun():
    assert (
        "is valid: 1 task, 0 agents, 3 seeds read."
        in cleanstage("validate", write_suite(tasks=[TASK])).stdout
    )


def test_every_isolation_can_be_asked_for():
    assert tuple(options.Isolation) == get_args(Isolation)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [({"kind": "replay"}, "this is a replay"), ({"isolation": "shared"}, "that it shared is gone")],
)
def test_a_run_that_cannot_be_resumed_says_why(tmp_path, manifest, cause):
    make_run(tmp_path, trials("a", {"t": "-"}), **manifest)
    assert cause in cleanstage_json("resume", tmp_path, code=2)["error"]["cause"]
