"""Gives the same Harbor tasks to Harbor itself and to cleanstage, and compares the verdicts.

    python benchmarks/harbor_verdicts.py examples/harbor [MORE…] --harbor PATH/TO/harbor

Every Dockerfile's base is replaced by cleanstage's base image on both sides, so no registry is needed.
Harbor's own validator is also given the trajectories that cleanstage exports.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cleanstage
from cleanstage.image.base.base_image import base_image
from cleanstage.image.custom.dockerfile import read_dockerfile
from cleanstage.interop.atif import export_atif
from cleanstage.interop.harbor.convert import import_harbor
from cleanstage.interop.harbor.source import find_tasks

AGENTS = {"oracle": "reference", "nop": "noop"}
QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "AWS_EC2_METADATA_DISABLED": "true"}


def under_harbor(harbor: Path, tasks: Path, agent: str, jobs: Path) -> dict[str, str]:
    command = [
        harbor,
        "run",
        "-p",
        tasks,
        "-a",
        agent,
        "-e",
        "docker",
        "-n",
        "2",
        "-o",
        jobs,
        "--yes",
        "--quiet",
    ]
    subprocess.run(command, env=os.environ | QUIET, stdout=subprocess.DEVNULL, check=True)
    verdicts = {}
    for file in jobs.glob("*/*/result.json"):
        result = json.loads(file.read_text())
        rewards = (result["verifier_result"] or {}).get("rewards")
        verdict = ("pass" if rewards["reward"] >= 1 else "fail") if rewards else "error"
        verdicts[Path(result["task_id"]["path"]).name] = verdict
        if not rewards:
            print(result["exception_info"]["exception_message"], file=sys.stderr)
    return verdicts


def compare(sources: list[Path], harbor: Path, folder: Path) -> bool:
    tasks, base = folder / "tasks", base_image(print)
    for task in (task for source in sources for task in find_tasks(source)):
        shutil.copytree(task.folder, tasks / task.id)
    for file in tasks.glob("*/environment/Dockerfile"):
        file.write_text(read_dockerfile(file.read_text(), lambda _: base).text)
    theirs = {ours: under_harbor(harbor, tasks, agent, folder / agent) for agent, ours in AGENTS.items()}

    import_harbor(tasks, folder / "suite", root=True)
    run = cleanstage.run(folder / "suite", list(AGENTS.values()), out=folder / "run")
    print(f"{'task':20} {'agent':10} {'Harbor':8} cleanstage")
    for trial in run.trials:
        print(f"{trial.task:20} {trial.agent:10} {theirs[trial.agent][trial.task]:8} {trial.status}")
    agree = [trial.status == theirs[trial.agent][trial.task] for trial in run.trials]
    print(f"{sum(agree)} of {len(agree)} verdicts agree.")

    files = export_atif(run.trials, folder / "atif", "comparison")
    script = (
        "import sys; from harbor.utils.trajectory_validator import validate_trajectory as valid;"
        "print(sum(map(valid, sys.argv[1:])))"
    )
    python = harbor.with_name("python")
    valid = int(subprocess.check_output([python, "-c", script, *files], env=os.environ | QUIET))
    print(f"Harbor's validator accepts {valid} of {len(files)} trajectories.")
    return all(agree) and valid == len(files)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--harbor", type=Path, required=True, help="the program, in its virtual environment")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not compare(arguments.sources, arguments.harbor, Path(temporary)))
