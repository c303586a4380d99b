"""The standard trial of this checkout against that of another, interleaved in one run.

    python benchmarks/against.py ../released --seed Chinook.sql

Both run the same suite with this Python, each from its own `src`. A figure is the wall time of a whole
command, start-up included. The two take turns to go first, so that a drift in the machine's speed favours
neither. See speed.py for what the standard trial is.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from speed import CLEANSTAGE, JOBS, ROOT, timed, write_suite


def environment(checkout):
    """An installed cleanstage must not stand in for a checkout's, or both sides would be the same code."""
    variables = {"PYTHONPATH": str(checkout / "src")}
    where = "import cleanstage; print(cleanstage.__file__)"
    found = subprocess.run([sys.executable, "-P", "-c", where], env=variables, capture_output=True, text=True)
    if not Path(found.stdout.strip()).is_relative_to(checkout / "src"):
        raise SystemExit(
            f"{checkout} is no checkout of cleanstage that this Python can import.\n{found.stderr}"
        )
    return variables


def seconds_a_trial(suite, variables, n):
    out = suite / "runs" / uuid.uuid4().hex
    command = [*CLEANSTAGE, "run", suite, "--agent", "standard", "--out", out]
    seconds, _ = timed([*command, "--repeats", str(n), "--jobs", str(JOBS)], variables)
    statuses = [json.loads(file.read_text())["status"] for file in out.glob("trials/*.json")]
    if statuses != ["pass"] * n:
        raise SystemExit(f"Not every trial passed with {variables['PYTHONPATH']}: {statuses}")
    return seconds / n


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, help="another checkout of cleanstage")
    parser.add_argument("--seed", type=Path, help="a SQL script with a table `invoice`")
    parser.add_argument("-n", type=int, default=48, help="trials in a round, on each side")
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    sides = {"this": environment(ROOT.resolve()), "other": environment(options.other.resolve())}
    seconds = {name: [] for name in sides}
    with tempfile.TemporaryDirectory() as scratch:
        suite = Path(scratch)
        write_suite(suite, options.seed)
        for variables in sides.values():
            seconds_a_trial(suite, variables, 1)  # bakes
        print("| Round | This checkout | The other | Ratio |\n|---|---|---|---|")
        for number in range(1, options.rounds + 1):
            for name in sorted(sides, reverse=number % 2 == 0):
                seconds[name].append(seconds_a_trial(suite, sides[name], options.n))
            this, other = seconds["this"][-1], seconds["other"][-1]
            print(f"| {number} | {this:.3f} s | {other:.3f} s | {this / other:.2f} |", flush=True)
    ratios = [this / other for this, other in zip(seconds["this"], seconds["other"], strict=True)]
    this, other = (statistics.median(seconds[name]) for name in ("this", "other"))
    print(f"| Median | {this:.3f} s | {other:.3f} s | {statistics.median(ratios):.2f} |")


if __name__ == "__main__":
    main()
