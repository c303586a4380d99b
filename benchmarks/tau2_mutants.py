"""Replays every mutant that `audit` could draw from τ²-bench retail, and lists those that end unharmed.

    python benchmarks/tau2_mutants.py SOURCE

It uses the import's copy of the shop in SQLite, so it needs no container and takes seconds.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from cleanstage.controls.audit.mutants import mutants
from cleanstage.interop.tau2.shop import Shop, tables_of
from cleanstage.interop.tau2.source import Action, read_source
from cleanstage.suite.steps import Step

source = read_source(Path(sys.argv[1]))
shop = Shop(tables_of(source.database))


def end_state(steps):
    return sorted(map(repr, shop.replay([Action(name=s.tool, arguments=s.arguments) for s in steps]).rows))


counts, unharmed = Counter(), defaultdict(list)
for task in source.tasks:
    reference = [
        Step.call(action.name, **action.arguments) for action in task.evaluation_criteria.actions or ()
    ]
    gold = end_state(reference)
    for mutant in mutants(reference):
        is_same = end_state(mutant.script) == gold
        counts["end as the reference does" if is_same else "end in another state"] += 1
        if is_same:
            unharmed[mutant.what.split()[2].strip("()"), mutant.kind].append(task.id)
print(f"{counts.total()} mutants: {', '.join(f'{count} {how}' for how, count in counts.items())}.")
for (tool, kind), ids in sorted(unharmed.items()):
    tasks = list(dict.fromkeys(ids))
    named = f": {', '.join(tasks)}" if len(tasks) < 9 else ""
    print(f"{tool:32} {kind:8} {len(ids):4} in {len(tasks):3} tasks{named}")
