"""Plants altered copies of tasks in generated text, and measures what `cleanstage overlap` finds.

    python benchmarks/overlap.py [--megabytes 200]

Tasks and corpus are drawn from one Zipf vocabulary and one stock of phrases, and every task opens
with a template that the corpus repeats, so there is much to match falsely. Half the tasks are planted.
"""

import argparse
import itertools
import json
import random
import resource
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TEMPLATE = "Read the request below with care and answer it as well as you can in a few plain words."
TASKS = 1000


class Language:
    def __init__(self, seed: int) -> None:
        self.random = draw = random.Random(seed)
        words = ("".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 9))) for _ in range(30_000))
        self.words = list(dict.fromkeys(words))
        phrases = [" ".join(draw.choices(self.words[:300], k=draw.randint(2, 4))) for _ in range(2000)]
        self.units = self.words[:50] + draw.sample(self.words[50:4000] + phrases, 5950) + self.words[4000:]
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.units) + 1)))

    def text(self, length: int) -> list[str]:
        units = self.random.choices(self.units, cum_weights=self.weights, k=length)
        return " ".join(units).split()[:length]

    def altered(self, words: list[str]) -> list[str]:
        changed = set(self.random.sample(range(len(words)), round(len(words) / 10)))
        return [self.random.choice(self.words) if at in changed else word for at, word in enumerate(words)]


def write_corpus(path: Path, size: int, language: Language, copies: dict[str, list[str]]) -> dict[str, int]:
    """Returns the line of each copy."""
    waiting, lines, written = list(copies), {}, 0
    with path.open("w") as file:
        for line in itertools.count(1):
            words = language.text(300)
            if line % 50 == 0:
                words.insert(100, TEMPLATE)
            if waiting and written >= size * len(lines) / len(copies):
                task = waiting.pop()
                words[150:150], lines[task] = copies[task], line
            written += file.write(" ".join(words) + "\n")
            if written >= size and not waiting:
                break
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    megabytes = parser.parse_args().megabytes
    language = Language(seed=1)
    tasks = {f"t{number}": language.text(language.random.randint(15, 120)) for number in range(TASKS)}
    copies = {task: language.altered(tasks[task]) for task in list(tasks)[::2]}
    with tempfile.TemporaryDirectory() as folder:
        corpus, suite = Path(folder, "corpus.txt"), Path(folder, "suite.yaml")
        check = {"reply": "last", "contains": "done"}
        entries = [{"id": t, "prompt": " ".join([TEMPLATE, *w]), "checks": [check]} for t, w in tasks.items()]
        suite.write_text(json.dumps({"name": "planted", "tasks": entries}))
        lines = write_corpus(corpus, megabytes * 10**6, language, copies)
        began = time.monotonic()
        command = [sys.executable, "-m", "cleanstage", "overlap", suite, corpus, "--json"]
        matches = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["matches"]
        seconds = time.monotonic() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (
        10**6 if sys.platform == "darwin" else 977
    )
    found = {match["task"] for match in matches if lines.get(match["task"]) == match["line"]}
    false = sum(lines.get(match["task"]) != match["line"] for match in matches)
    print(f"{megabytes} MB, {TASKS} tasks of 15 to 120 words, {len(copies)} planted with a tenth changed")
    print(f"found {len(found)} ({len(found) / len(copies):.1%}), false matches {false}")
    print(f"peak memory {peak:.0f} MB, {seconds:.0f} s")
    return 0 if len(found) >= 0.95 * len(copies) and not false and peak < 300 else 1


if __name__ == "__main__":
    sys.exit(main())
