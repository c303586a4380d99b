"""The workflows' own shell steps, run on a repository as GitHub checks out a pull request."""

import os
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from ruamel.yaml import YAML

from tests.support.commands import EXAMPLES, write_files
from tests.support.shop import REFUND, TASK, write_suite

pytestmark = pytest.mark.docker


@pytest.fixture
def checkout(tmp_path):
    """The base branch's agent does nothing. The pull request mends it, and adds a task."""
    folder = tmp_path / "checkout"
    task = TASK | {"reference": [REFUND], "may_change": ["postgres/orders/o1"]}
    gate = {"must_pass": "*", "margin": 0.9}
    for script, tasks in (([], [task]), ([REFUND], [task, task | {"id": "again"}])):
        write_suite(folder / "evals", agents={"support": {"script": script}}, tasks=tasks, gate=gate)
        git = "git -c user.name=ci -c user.email=ci@example.com -c commit.gpgsign=false"
        subprocess.run(
            f"git init -q && git add . && {git} commit -qm edit", shell=True, cwd=folder, check=True
        )
    return folder


def play_workflow(name, checkout, steps):
    """Returns the job's summary. Steps that install, or save and load whole images, are not named."""
    workflow = YAML(typ="safe").load(EXAMPLES / "workflows" / name)
    (job,) = workflow["jobs"].values()
    commands = {step["name"]: step["run"] for step in job["steps"] if "run" in step}
    temporary = write_files(checkout.parent / "temporary", {"summary": "", "output": ""})
    environment = os.environ | workflow["env"] | {"RUNNER_TEMP": str(temporary)}
    environment |= {
        "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
        "GITHUB_OUTPUT": str(temporary / "output"),
    }
    shim = f'cleanstage() {{ {shlex.quote(sys.executable)} -m cleanstage "$@"; }}\n'
    for step in steps:
        done = subprocess.run(
            ["bash", "-ec", shim + commands[step]],
            cwd=checkout,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{step}\n{done.stdout}\n{done.stderr}"
    return (temporary / "summary").read_text()


def test_the_base_branchs_agent_runs_beside_the_pull_requests_on_its_tasks(checkout):
    steps = [
        "Put the base branch outside the checkout",
        "Name the bakes",
        "Run both agents",
        "Compare",
        "Report",
    ]
    summary = play_workflow("compare.yml", checkout, steps)
    assert all(words in summary for words in ("The gate held", "Verdict: pass", "Of 2 tasks, 2 improved"))
    assert ElementTree.parse(checkout / "results" / "run.xml").getroot().get("failures") == "6"
    assert "base → support" in (checkout / "results" / "report.html").read_text()
    assert (checkout.parent / "temporary" / "output").read_text().count("\n") == 1


def test_the_audit_leaves_a_summary_and_a_report_with_its_checklist(checkout):
    assert "The audit passes" in play_workflow("audit.yml", checkout, ["Audit", "Report"])
    assert "Checklist" in (checkout / "results" / "report.html").read_text()
