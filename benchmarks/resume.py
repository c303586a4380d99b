"""Kills a run with SIGKILL at random moments, resumes it each time, and counts what was recorded.

python benchmarks/resume.py [--trials 100] [--kills 10] [--seed 0]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from cleanstage.container.engine import RUN_LABEL, client
from cleanstage.runs.folder import open_run

SUITE = Path(__file__).parents[1] / "examples" / "refunds"


def start(*arguments):
    command = [sys.executable, "-m", "cleanstage", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=100, help="an even number")
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)

    with tempfile.TemporaryDirectory() as scratch:
        out, seen = Path(scratch, "run"), {}
        agents = ("--agent", "reference", "--agent", "noop")
        process = start(
            "run", SUITE, *agents, "--task", "refund-o1", "--repeats", options.trials // 2, "--out", out
        )
        # Each kill follows a random count of records by a random delay, so all fall within the run on
        # any machine. Where the count has been passed already, it falls in the start of the resume.
        for after in sorted(chance.sample(range(options.trials * 8 // 10), options.kills)):
            while not (out / "manifest.json").exists() or len(list(out.glob("trials/*.json"))) < after:
                if process.poll() is not None:
                    sys.exit(f"the run ended by itself, with exit code {process.returncode}")
                time.sleep(0.05)
            time.sleep(chance.uniform(0, 1))
            process.kill()
            process.wait()
            for path in out.glob("trials/*.json"):
                seen.setdefault(path, path.read_bytes())
            print(f"killed with {len(seen)} trials recorded", flush=True)
            process = start("resume", out)
        code = process.wait()

        run = open_run(out)
        label = f"{RUN_LABEL}={run.manifest.run_id}"
        time.sleep(5)
        found = {
            "exit code": code,
            "trials by their number of records": Counter(len(run.attempts(trial)) for trial in run.trials),
            "verdicts": Counter(f"{trial.agent} {trial.status}" for trial in run.trials),
            "records that changed": sum(path.read_bytes() != content for path, content in seen.items()),
            "containers left": len(client().api.containers(all=True, filters={"label": label})),
        }
    for name, value in found.items():
        print(f"{name}: {dict(value) if isinstance(value, Counter) else value}")
    halves = dict.fromkeys(("reference pass", "noop fail"), options.trials // 2)
    sys.exit(list(found.values()) != [0, {1: options.trials}, halves, 0, 0])


if __name__ == "__main__":
    main()
