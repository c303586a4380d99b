"""How long a large report takes to write, and to open in headless Chromium, beside one of 10 trials.

python benchmarks/report.py [--trials 5000]

The records are made up: the size of the report matters here, and no result in it does.
"""

import argparse
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from cleanstage.report.html import write_report
from cleanstage.runs import files
from cleanstage.runs.folder import record_path
from cleanstage.runs.manifest import Manifest
from cleanstage.runs.writer import writing
from cleanstage.trial.record import Record


def made_up(chance, words, task, agent):
    def text(length):
        return " ".join(chance.choices(words, k=length))

    messages = [{"role": "user", "content": text(40)}]
    for step in range(6):
        call = {"id": str(step), "name": "sql", "arguments": {"query": text(15)}}
        messages += [{"role": "assistant", "calls": [call]}, {"role": "tool", "content": text(120)}]
    passed = chance.random() < 0.8
    return Record(
        id=f"{agent}-{task}",
        task=task,
        agent=agent,
        status="pass" if passed else "fail",
        transcript=[*messages, {"role": "assistant", "content": text(60)}],
        checks=[{"name": "order", "passed": passed, "detail": text(10)}],
        changes=[{"path": "postgres/orders/o1", "kind": "added", "after": {"note": text(20)}}],
    )


def make_run(folder, trials):
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(3000)]
    tasks = {f"task-{n}": {"tags": [f"tag-{n % 5}"], "prompt": words[n % 3000]} for n in range(trials // 2)}
    agents = {"old": {}, "new": {}}
    planned = [{"id": f"{agent}-{task}", "task": task, "agent": agent} for task in tasks for agent in agents]
    with writing(folder, new=True) as writer:
        writer.begin(
            Manifest(run_id="large", suite={"name": "large"}, agents=agents, tasks=tasks, trials=planned)
        )
    for trial in planned:
        record = made_up(chance, words, trial["task"], trial["agent"])
        record_path(folder, record.id, 1).write_bytes(files.encode(record))


def seconds_to_open(browser, address, selector):
    page = browser.new_page()
    began = time.perf_counter()
    page.goto(address)
    page.wait_for_selector(selector)
    took = time.perf_counter() - began
    page.close()
    return took


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print("trials  records MB  report MB  write s  open s  ratio  open a trial's link s   (medians of 5)")
        floor = None
        for trials in (10, options.trials):
            folder, report = Path(scratch, str(trials)), Path(scratch, f"{trials}.html")
            make_run(folder, trials)
            began = time.perf_counter()
            write_report(folder, report)
            written = time.perf_counter() - began
            grid, link = (
                statistics.median(seconds_to_open(browser, report.as_uri() + place, shown) for _ in range(5))
                for place, shown in (("", "#grid a"), (f"#trial/new-task-{trials // 2 - 1}", ".message"))
            )
            floor = floor or grid
            records = sum(file.stat().st_size for file in folder.rglob("*.json")) / 1e6
            print(
                f"{trials:6}  {records:10.1f}  {report.stat().st_size / 1e6:9.1f}  {written:7.2f}  "
                f"{grid:6.2f}  {grid / floor:5.1f}  {link:21.2f}"
            )


if __name__ == "__main__":
    main()
