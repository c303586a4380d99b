"""A store is two folders and one line: `shelf/` is added to a copy of the package, with no other edit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cleanstage
from cleanstage.image.base.base_image import dockerfile
from tests.support.commands import write_files

SHELF = Path(__file__).with_name("shelf")
RELABEL = {"shelf_label": {"slot": "a1", "label": "salt"}}
TASK = {
    "id": "relabel",
    "prompt": "Label slot a1 as salt.",
    "reference": [{"shelf_look": {"slot": "a1"}}, RELABEL],
    "checks": [{"changed": "shelf/a1", "contains": {"after": {"label": "salt"}}}],
}


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """Runs the command line of the copy, and returns its exit code and its JSON."""
    package = tmp_path_factory.mktemp("copy") / "cleanstage"
    shutil.copytree(Path(cleanstage.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A wheel has the base image's recipe inside the package.
    shutil.copytree(dockerfile().parent, package / "images", dirs_exist_ok=True)
    shutil.copytree(SHELF / "host", package / "stores/shelf")
    shutil.copytree(SHELF / "guest", package / "guest/stores/shelf")
    table = package / "stores/kinds.py"
    table.write_text(table.read_text().replace('    "http",\n', '    "http",\n    "shelf",\n'))

    # Coverage follows subprocesses by these variables, and would count the copy as more source.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("COVERAGE_", "COV_"))}
    env["PYTHONPATH"] = str(package.parent)

    def run(*arguments, cwd):
        done = subprocess.run(
            [sys.executable, "-m", "cleanstage", *arguments, "--json"],
            env=env,
            cwd=cwd,
            input="",
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)

    return run


def write_suite(folder, seed="a1=sugar\na2=flour\n", **task):
    suite = {
        "name": "pantry",
        "world": {"shelf": "shelf.txt"},
        "tools": ["shelf"],
        "agents": {"careless": {"script": [RELABEL, {"shelf_label": {"slot": "a2", "label": "rice"}}]}},
        "tasks": [TASK | task],
    }
    return write_files(folder, {"suite.yaml": suite, "shelf.txt": seed})


def test_validate_reads_its_seeds_and_knows_its_tools(command, tmp_path):
    code, valid = command("validate", ".", cwd=write_suite(tmp_path, reference=[{"shelf_look": {"row": 1}}]))
    assert code == 0 and [Path(seed).name for seed in valid["seeds"]] == ["shelf.txt"]
    assert "the tool `shelf_look` has no argument `row`" in valid["warnings"][0]

    code, refusal = command("validate", ".", cwd=write_suite(tmp_path, seed="a1=sugar\na2\n"))
    assert code == 2 and "this line has no label" in json.dumps(refusal)


@pytest.mark.docker
def test_it_is_seeded_and_its_changes_are_judged(command, tmp_path):
    write_suite(tmp_path)
    _, ran = command("run", ".", "--agent", "reference", "--agent", "careless", "--out", "run", cwd=tmp_path)
    assert "error" not in ran, ran
    trials = {trial.agent: trial for trial in cleanstage.open_run(tmp_path / "run").trials}

    assert trials["reference"].status == "pass"
    moves = [(change.path, change.before, change.after) for change in trials["reference"].changes]
    assert moves == [("shelf/a1", {"label": "sugar"}, {"label": "salt"})]

    assert trials["careless"].status == "fail"
    [failed] = [check for check in trials["careless"].checks if not check.passed]
    assert failed.name == "may_change" and 'shelf/a2: label "flour" → "rice"' in failed.detail


@pytest.mark.docker
def test_the_audit_verifies_its_start_plants_a_canary_in_it_and_damages_it(command, tmp_path):
    write_suite(tmp_path, may_change=["shelf"])
    _, audit = command("audit", ".", "--control", "order", "--control", "vandal", cwd=tmp_path)

    evidence = audit["tasks"][0]["evidence"]
    assert evidence["proved_starts"] == evidence["trials"] > 0
    assert "shelf" in evidence["canaries"]
    # Only the vandal finds a fault: this `may_change` lets an agent spoil the other slot.
    [finding] = audit["findings"]
    assert finding["control"] == "vandal" and "damages shelf/a2" in finding["detail"]


@pytest.mark.docker
def test_the_sweep_finds_what_leaks_through_it_without_isolation(command, tmp_path):
    write_suite(tmp_path)
    code, audit = command("audit", ".", "--control", "order", "--isolation", "shared", cwd=tmp_path)
    leaks = [finding for finding in audit["findings"] if finding["control"] == "order"]
    inherited = [change["path"] for leak in leaks for change in leak["changes"]]
    assert code == 1 and any(path.startswith("shelf/canary_") for path in inherited)
