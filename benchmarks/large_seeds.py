"""What a large seed costs a trial that changes one record of it, beside the standard trial.

    python benchmarks/large_seeds.py --seed Chinook.sql

Each trial is the standard one of speed.py: nine shell calls, one write and one check, four trials at a
time. Times are those of the whole command, after the bake. Memory is the peak of the command's process.
"""

import argparse
import json
import statistics
import tempfile
import uuid
from pathlib import Path

from speed import CLEANSTAGE, JOBS, SHELL, UPDATE, timed, write_suite

from cleanstage import open_run

CASES = ("postgres", "sqlite", "files")


def write_case(folder, case, standard, options):
    suite = json.loads((standard / "suite.yaml").read_text())
    [task] = suite["tasks"]
    if case == "files":
        for number in range(options.files):
            file = folder / "files" / str(number % 200) / f"{number}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"File {number}\n" * 100)
        suite["world"]["files"] = "files"
        write = {"shell": {"command": "echo changed > 0/0.txt"}}
        task |= {"checks": [{"file": "0/0.txt", "contains": "changed"}], "may_change": ["files/0/0.txt"]}
    else:
        with (folder / "invoice.csv").open("w") as table:
            table.write("invoice_id,customer,total\n")
            table.writelines(
                f"{n},customer c{n % 5000},{n % 997 + 1}.25\n" for n in range(1, options.rows + 1)
            )
        write, task["may_change"] = {"sql": UPDATE}, ["postgres/invoice/1"]
        if case == "postgres":
            suite["world"]["postgres"] = ["invoice.csv"]
        else:
            suite["world"]["sqlite"] = {"large": ["invoice.csv"]}
            write, task["may_change"] = {"sql": UPDATE | {"db": "large"}}, ["sqlite/large/invoice/1"]
            task["checks"][0]["db"] = "large"
    suite["agents"] = {"standard": {"script": [*[{"shell": SHELL}] * 9, write, {"say": "done"}]}}
    (folder / "suite.yaml").write_text(json.dumps(suite))


def per_trial(folder, n):
    out = folder.parent / "runs" / uuid.uuid4().hex
    command = [*CLEANSTAGE, "run", folder, "--agent", "standard", "--out", out]
    seconds, memory = timed([*command, "--repeats", str(n), "--jobs", str(JOBS)])
    trials = list(open_run(out).trials)
    assert [(trial.status, len(trial.changes)) for trial in trials] == [("pass", 1)] * n
    phases = {name: round(statistics.median(t.phases[name] for t in trials), 2) for name in trials[0].phases}
    return seconds / n, memory, phases


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=Path, help="the standard trial's database")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("-n", type=int, default=32, help="trials in each run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--phases", action="store_true", help="also print where a trial's time went")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = {case: Path(scratch, case) for case in ("standard", *options.only)}
        bakes = {}
        for case, folder in folders.items():
            folder.mkdir()
            if case == "standard":
                write_suite(folder, options.seed)
            else:
                write_case(folder, case, folders["standard"], options)
            bakes[case] = timed([*CLEANSTAGE, "bake", folder])
        rounds = [
            {case: per_trial(folder, options.n) for case, folder in folders.items()}
            for _ in range(options.rounds)
        ]
    print("| Seed | A trial | Against the standard | Host's memory | Bake |\n|---|---|---|---|---|")
    names = {"files": f"{options.files:,} files", "standard": "Standard"}
    for case in folders:
        seconds = statistics.median(one[case][0] for one in rounds)
        ratio = statistics.median(one[case][0] / one["standard"][0] for one in rounds)
        memory = max(one[case][1] for one in rounds)
        name = names.get(case, f"{options.rows:,} rows, {case}")
        baked = f"{bakes[case][0]:.0f} s, {bakes[case][1]:.0f} MB"
        print(f"| {name} | {seconds:.2f} s | {ratio:.1f} | {memory:.0f} MB | {baked} |")
    if options.phases:
        print(*(f"{case}: {measured[2]}" for case, measured in rounds[-1].items()), sep="\n")


if __name__ == "__main__":
    main()
