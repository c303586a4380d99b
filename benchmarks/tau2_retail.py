"""Runs the references of τ²-bench retail, and compares what they changed with the benchmark's own tools.

    python benchmarks/tau2_retail.py SOURCE END_STATES.json [--standard Chinook.sql]

With --standard, as many standard trials of speed.py are timed beside them.
END_STATES.json comes from replaying the gold actions with the benchmark's code. By task id it holds `changes`
(table, key, and each top-level field that differs from db.json) and `failed_actions` (their ids).
"""

import argparse
import copy
import json
import sys
import tempfile
import time
from pathlib import Path

import speed

import cleanstage

# The benchmark's names for the columns of two tables.
RENAMED = {
    "returns": {"item_ids": "return_items", "payment_method_id": "return_payment_method_id"},
    "exchanges": {
        "item_ids": "exchange_items",
        "new_item_ids": "exchange_new_items",
        "payment_method_id": "exchange_payment_method_id",
        "price_difference": "exchange_price_difference",
    },
}


def as_documents(database, changes):
    """A trial's changed rows, put back into the benchmark's users and orders."""
    variants = {
        key: item for product in database["products"].values() for key, item in product["variants"].items()
    }
    ended = {}
    for change in sorted(changes, key=lambda change: change.path):
        table, row = change.path.split("/")[1], dict(change.after)
        kind = "orders" if "order_id" in row else "users"
        key = row.pop("order_id" if kind == "orders" else "user_id")
        document = ended.setdefault((kind, key), copy.deepcopy(database[kind][key]))
        position = row.pop("position", None)
        if table in RENAMED:
            document |= {RENAMED[table][column]: value for column, value in row.items()}
        elif table.endswith("_addresses"):
            document["address"] = row
        elif table == "order_items":
            document["items"][position - 1] |= row | {"options": variants[row["item_id"]]["options"]}
        elif table == "transactions":
            document["payment_history"][position - 1 : position] = [row]
        elif table == "payment_methods":
            document["payment_methods"][row["payment_method_id"]]["balance"] = row["balance"]
        else:
            document |= {column: value for column, value in row.items() if value is not None}
    return ended


def differences(ours, theirs, path=()):
    """Amounts are compared in cents, as the benchmark's are floats that it does not always round."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from differences(ours.get(key), theirs.get(key), (*path, key))
    elif isinstance(ours, list) and isinstance(theirs, list):
        yield from differences(dict(enumerate(ours)), dict(enumerate(theirs)), path)
    elif ours != (round(theirs, 2) if isinstance(theirs, float) else theirs):
        yield path


def timed(suite, agent, jobs, repeats=1):
    """The bake is not timed."""
    cleanstage.run(suite, agent, tasks=cleanstage.load(suite).tasks[0].id, out=suite / "warm")
    began = time.monotonic()
    run = cleanstage.run(suite, agent, jobs=jobs, repeats=repeats, out=suite / "run")
    return run, time.monotonic() - began


def compare(source, end_states, folder, jobs, standard):
    database = json.loads((source / "db.json").read_text())
    gold = {
        task["id"]: task["evaluation_criteria"]["actions"]
        for task in json.loads((source / "tasks.json").read_text())
    }
    cleanstage.import_tau2(source, folder / "suite")
    run, seconds = timed(folder / "suite", "reference", jobs)

    exact, quirk, wrong, same_failures = [], [], [], 0
    for trial in run.trials:
        expected = end_states[trial.task]
        theirs = {
            (kind, key): database[kind][key] | fields
            for kind, documents in expected["changes"].items()
            for key, fields in documents.items()
        }
        found = list(differences(as_documents(database, trial.changes), theirs))
        in_items = all(path[1:2] == ("items",) and path[3:4] in (("price",), ("options",)) for path in found)
        (exact if not found else quirk if in_items and expected["last_variant_quirk"] else wrong).append(
            trial.task
        )
        results = [message for message in trial.transcript if message.role == "tool"]
        failed = [
            a["action_id"] for a, result in zip(gold[trial.task], results, strict=True) if result.is_error
        ]
        same_failures += failed == expected["failed_actions"]
    count = len(run.trials)
    print(f"{run.counts['pass']} of {count} references pass, in {seconds:.1f} s, {jobs} at a time.")
    print(f"{len(exact)} end states agree to the cent.")
    print(f"{len(quirk)} differ in the price and options of changed items alone: {', '.join(quirk)}.")
    print(f"{len(wrong)} differ otherwise{': ' * bool(wrong)}{', '.join(wrong)}.")
    print(f"In {same_failures} tasks the gold actions that fail are the same.")
    if standard:
        speed.write_suite(folder, standard)
        _, usual = timed(folder, "standard", jobs, count)
        print(f"{count} standard trials take {usual:.1f} s: the references {seconds / usual:.2f} times that.")
    return not wrong and same_failures == run.counts["pass"] == count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("end_states", type=Path)
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--standard", type=Path, metavar="SEED")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(
            not compare(
                given.source,
                json.loads(given.end_states.read_text()),
                Path(temporary),
                given.jobs,
                given.standard,
            )
        )
