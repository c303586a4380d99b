"""Validates inputs of awkward shapes at two sizes. Four times the input should take about four times as long.

python benchmarks/growth.py
"""

import contextlib
import json
import tempfile
import time
from pathlib import Path

from cleanstage.api.validate import validate
from cleanstage.errors import InputError

TASK = {"id": "t", "prompt": "Say hi.", "checks": [{"reply": "last", "contains": "hi"}], "may_change": []}


def suite(**keys):
    return {"suite.yaml": json.dumps({"name": "growth", "tasks": [TASK]} | keys)}


def seed(store, name, text):
    seeds = {"shop": name} if store == "sqlite" else [name]
    return suite(world={store: seeds}) | {name: text}


def insert(rows):
    values = ",\n".join(f"({n}, 'a = {n};\nreturn a;')" for n in range(rows))
    return f"create table t (id integer, code text);\ninsert into t values\n{values};\n"


def trigger(statements):
    body = "insert into log values (1);\n" * statements
    return f"create table t (a); create table log (a);\ncreate trigger g after insert on t begin\n{body}end;"


def wide_table(columns):
    return "\n".join(",".join(f"{letter}{n}" for n in range(columns)) for letter in "cxy")


def nested_typo(depth):
    check = {"reply": "last", "contians": "hi"}
    for _ in range(depth):
        check = {"any_of": [check]}
    return suite(tasks=[TASK | {"checks": [check]}])


def template(rows, slots):
    task = TASK | {"id": "t{{id}}", "checks": [{"command": "echo " + '"{{word|shell}}" ' * slots}]}
    table = "id,word\n" + "".join(f"{n},it's\n" for n in range(rows))
    return suite(tasks=[{"rows": "rows.csv", "template": task}]) | {"rows.csv": table}


def task_folders(count):
    tasks = {f"tasks/{n}/task.json": json.dumps(TASK | {"id": f"t{n}"}) for n in range(count)}
    return suite(tasks=["tasks"]) | tasks


SHAPES = {
    "One INSERT, SQLite": (20_000, lambda n: seed("sqlite", "a.sql", insert(n))),
    "One INSERT, PostgreSQL": (20_000, lambda n: seed("postgres", "a.sql", insert(n))),
    "Statements in a trigger": (10_000, lambda n: seed("sqlite", "a.sql", trigger(n))),
    "Statements on one line": (20_000, lambda n: seed("postgres", "a.sql", "select 1; " * n)),
    "Columns of a table": (2_000, lambda n: seed("postgres", "a.csv", wide_table(n))),
    "Spaces in a page": (2_000_000, lambda n: seed("index", "a.html", f"<p>a{' ' * n}b</p>")),
    "Paragraphs in a page": (5_000, lambda n: seed("index", "a.html", "<p>a<br>b</p>" * n)),
    "Levels around a misspelt key": (7, nested_typo),
    "Rows of a template": (1_000, lambda n: template(n, 1)),
    "Slots in a command": (5_000, lambda n: template(1, n)),
    "Folders of tasks": (200, task_folders),
}


def seconds(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        times = []
        for _ in range(2):
            began = time.process_time()
            with contextlib.suppress(InputError):
                validate(folder)
            times.append(time.process_time() - began)
    return min(times)


if __name__ == "__main__":
    for name, (size, make) in SHAPES.items():
        small, large = seconds(make(size)), seconds(make(4 * size))
        print(
            f"{name:30} {size:>9,}: {small:.3f} s, and four times that: {large:.3f} s, x{large / small:.1f}"
        )
