"""Runs with chosen results, for the statistics and the reports."""

from cleanstage.checks.result import CheckResult
from cleanstage.models.meter import ModelCall
from tests.support.runs import make_run, record

STATUSES = {"P": "pass", "F": "fail", "E": "env_error", "S": "scorer_error", "-": "not_run"}
HOSTILE = (
    '</script><script>alert(1)</script><img src="http://127.0.0.1:9/x" onerror="alert(2)"> \x1b[2J\x00\udc80'
)


def trials(agent, results, *, cost=None, **fields):
    """`results` has, for each task, a letter for each repeat."""
    if cost is not None:
        fields["model_calls"] = [ModelCall(model="m", cost=cost, seconds=1, input_tokens=9, output_tokens=2)]
    return [
        record(task, STATUSES[letter], agent, repeat, **{"checks": _checks(letter)} | fields)
        for task, letters in results.items()
        for repeat, letter in enumerate(letters, 1)
    ]


def _checks(letter):
    detail = "expected 'refunded', found 'paid'" if letter == "F" else ""
    return [CheckResult(name="order", passed=letter == "P", detail=detail)] if letter in "PF" else []


def paired_run(folder, slices, *, costs=(None, None), **manifest):
    """`slices` has, for each tag, the tasks that (both pass, are fixed, are broken, both fail)."""
    old, new, tasks = {}, {}, {}
    for tag, counts in slices.items():
        for kind, (before, after), count in zip(
            ("kept", "fixed", "broken", "hard"), ("PP", "FP", "PF", "FF"), counts, strict=True
        ):
            for task in (f"{tag}-{kind}-{n}" for n in range(count)):
                old[task], new[task], tasks[task] = before, after, {"tags": [tag]}
    records = trials("old", old, cost=costs[0]) + trials("new", new, cost=costs[1])
    return make_run(folder, records, tasks=tasks, **manifest)
