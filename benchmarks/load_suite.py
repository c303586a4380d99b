"""Times the loading of a large suite, with every check of the loader, beside a bare parse of its YAML.

python benchmarks/load_suite.py [TASKS]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from ruamel.yaml import YAML

from cleanstage.interop.output import write_yaml
from cleanstage.suite.loading.load import load


def task(number):
    return {
        "id": f"refund-{number}",
        "prompt": f"Refund order {number}, and leave a receipt.",
        "checks": [
            {"sql": f"select status from orders where id = {number}", "equals": "refunded"},
            {"file": f"receipts/{number}.txt", "contains": str(number)},
        ],
        "may_change": [f"postgres/orders/{number}", "files/receipts"],
        "reference": [{"sql": {"query": f"update orders set status = 'refunded' where id = {number}"}}],
    }


def seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


if __name__ == "__main__":
    tasks = [task(number) for number in range(int(sys.argv[1]) if sys.argv[1:] else 10_000)]
    with tempfile.TemporaryDirectory() as temporary:
        folder, head = Path(temporary), {"name": "large", "world": {"postgres": []}}
        write_yaml(folder / "yaml.yaml", head | {"tasks": tasks})
        write_yaml(folder / "lines.yaml", head | {"tasks": "tasks.jsonl"})
        (folder / "tasks.jsonl").write_text("".join(json.dumps(each) + "\n" for each in tasks))
        bare = seconds(YAML(typ="safe").load, folder / "yaml.yaml")
        print(f"{len(tasks):,} tasks. ruamel.yaml's own load, with its C parser: {bare:.2f} s of CPU")
        for name, file in (("YAML", "yaml.yaml"), ("JSON Lines", "lines.yaml")):
            took = seconds(load, folder / file)
            print(f"cleanstage.load from {name}: {took:.2f} s, {took / bare:.2f} times that")
