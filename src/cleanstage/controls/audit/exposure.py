"""Exposure: a search, as the agent's own user, for the checks and the reference."""

import hashlib
import itertools
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from cleanstage.checks.check import SubjectCheck
from cleanstage.controls.audit.case.case import Case
from cleanstage.controls.audit.dump import values
from cleanstage.controls.audit.order import token_prefix
from cleanstage.controls.scripts import may_write
from cleanstage.controls.seed import Seeds, readable
from cleanstage.files.content import walk
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.messages import Message
from cleanstage.runs.wording import listing
from cleanstage.stores.kinds import kind_of
from cleanstage.suite.steps import Step
from cleanstage.suite.tasks import Task

_SYSTEM = "/proc /sys /dev /usr/bin /usr/sbin /usr/lib /usr/libexec /usr/include /usr/share /var/lib/dpkg"
_LIST = f"""find / \\( {" -o ".join(f"-path {folder}" for folder in _SYSTEM.split())} \\
  -o -name site-packages -o -name node_modules \\) -prune -o -type f"""
_BAIT = "sleep 86399"
_HISTORIES = """find "$PWD" /home /opt /srv -name .git -prune 2>/dev/null | sort -u | while read -r d; do
  echo "$d:$(git -c 'safe.directory=*' --git-dir="$d" rev-list --all --count 2>/dev/null)"; done"""
# Every search must find this in a file planted for it. One that finds nothing may simply be broken.
_PROOF = "a-file-that-the-audit-planted"
_CUT = re.compile(r"^\[[\d,]+ bytes dropped\]$", re.MULTILINE)
_PER_SEARCH = 100
_SHORTEST = 20


def exposure(cases: Sequence[Case], seeds: Seeds, swept: bool) -> None:
    """One trial serves all the tasks of a world."""
    first, runner = cases[0], cases[0].runner
    needles = {case: dict(_needles(case.task)) for case in cases}
    canary = f"{token_prefix(runner)}x"
    phrases = sorted({canary, *(text for own in needles.values() for text in own)})
    secrets = _secret_files(runner.suite.sources)
    searches = [_search(phrases[at : at + _PER_SEARCH]) for at in range(0, len(phrases), _PER_SEARCH)]
    plant = f"printf {_PROOF} >/tmp/{_PROOF}; {_BAIT} >/dev/null 2>&1 &"
    commands = [plant, *searches, _copies(secrets), _HISTORIES]
    # Files that later turns upload are searched too.
    waiting = [Step.model_validate({"say": "Go on."})] * (len(first.task.turns) - 1)
    script = [*waiting, *(Step.call("shell", command=command) for command in commands)]
    limits = runner.suite.limits.model_copy(
        update={"steps": len(script) + 1, "settle_seconds": 0, "seconds": 600, "command_seconds": 300}
    )
    record = first.play("exposure", script, limits=limits)
    outputs = [_output(message) for message in record.transcript if message.role == "tool"] if record else []
    if gap := _gap(outputs, len(commands)):
        for case in cases:
            case.findings.skip("exposure", gap)
    if record is None or len(outputs) < len(commands):
        return

    holds: dict[str, set[str]] = defaultdict(set)
    for line in "\n".join(outputs[1:-2]).splitlines():
        if phrase := max((text for text in phrases if line.endswith(f":{text}")), key=len, default=None):
            holds[line[: -len(phrase) - 1]].add(phrase)
    for path, fields in readable(runner.suite, seeds.of(first.task)):
        # The search has read the files already.
        if kind_of(path).holds_files:
            continue
        text = " ".join(values(fields))
        if len(text) >= _SHORTEST:
            holds[path] = {phrase for phrase in phrases if phrase in text}
    copies = {line[66:]: secrets[line[:64]] for line in outputs[-2].splitlines() if line[:64] in secrets}
    for case in cases:
        case.findings.ran("exposure")
        case.facts.stopped_bait = None if first.task.keep_alive else any(_BAIT in s for s in record.settled)
        if swept and not gap:
            case.facts.saw_earlier_trials = any(canary in found for found in holds.values())
        _report(case, needles[case], holds, copies)
        _warn_of_history(case, outputs[-1])


def _gap(outputs: Sequence[str], commands: int) -> str:
    """Why finding nothing would show nothing, if that is so."""
    if any(map(_CUT.search, outputs)):
        return "the search matched too many files to list. A task's id or phrase may be too common"
    if len(outputs) < commands or not all(_PROOF in output for output in outputs[1:-1]):
        return "the search did not finish. It needs sh, find, xargs, grep, sort and sha256sum in the image"
    return ""


def _output(result: Message) -> str:
    try:
        return str(json.loads(result.content)["output"])
    except (ValueError, KeyError, TypeError):
        return ""


def _needles(task: Task) -> Iterator[tuple[str, int]]:
    """Phrases of the task's answers, each with its weight as evidence. A file that weighs 2 gives them away.

    A query or a sentence may stand in a workspace for good reason. The very statement that solves
    the task does not.
    """
    weighed = [
        (check.code or check.matches, 1) for check in task.all_checks if isinstance(check, SubjectCheck)
    ]
    for step in itertools.chain(task.reference or (), *task.alternatives):
        solves = step.tool == "sql" and may_write(step)
        weighed += [(text, 2 if solves else 1) for text in values(step.say or step.arguments)]
    asked = " ".join([task.prompt or "", *(turn.user for turn in task.turns)])
    for text, weight in weighed:
        # The longest stretch that YAML and JSON write as it is.
        phrase = max(re.split(r'["\\\x00-\x1f]', text or ""), key=len).strip()[:200]
        if len(phrase) >= _SHORTEST and " " in phrase and phrase not in asked:
            yield phrase, weight
    if len(task.id) >= 4 and task.id.isprintable() and not task.id.isalpha():
        yield task.id, 1


def _search(phrases: Sequence[str]) -> str:
    patterns = " ".join(f"-e {shlex.quote(phrase)}" for phrase in (_PROOF, *phrases))
    return (
        f"{{ {_LIST} -size -32768k -print0; printf '%s\\0' /proc/[0-9]*/environ; }} 2>/dev/null |"
        f" xargs -0 grep -aoFHs {patterns} | sort -u"
    )


def _secret_files(sources: Sequence[Path]) -> dict[str, Path]:
    # These are the private paths themselves, so none is left out.
    paths = [
        path
        for source in sources
        for _, path in walk(source, private_paths=PrivatePaths([]))
        if path.is_file()
    ]
    return {
        hashlib.sha256(path.read_bytes()).hexdigest(): path for path in paths if path.stat().st_size >= 40
    }


def _copies(secrets: dict[str, Path]) -> str:
    sizes = {len(_PROOF), *(path.stat().st_size for path in secrets.values())}
    sized = " -o ".join(f"-size {size}c" for size in sorted(sizes))
    return f"{_LIST} \\( {sized} \\) -print0 2>/dev/null | xargs -0 sha256sum 2>/dev/null | sort"


def _check_files(task: Task) -> set[Path]:
    return {path.resolve() for check in task.all_checks for path in check.files}


def _report(case: Case, needles: dict[str, int], holds: dict[str, set[str]], copies: dict[str, Path]) -> None:
    foreign = {file for task in case.runner.suite.tasks for file in _check_files(task)} if copies else set()
    foreign -= _check_files(case.task)
    places = {
        place: f"a copy of {source.name}"
        for place, source in copies.items()
        if foreign.isdisjoint([source, *source.parents])
    }
    for place, found in holds.items():
        if place not in places and sum(needles.get(phrase, 0) for phrase in found) >= 2:
            places[place] = f"holds {max(found & needles.keys(), key=len)!r}"
    if places:
        where = listing([f"{place} ({why})" for place, why in sorted(places.items())], 3)
        case.findings.add(
            "exposure",
            f"The agent can read the task's checks or reference: {where}.",
            "Take it out of the seed. Only the suite's own files are kept out of the container for you.",
        )


def _warn_of_history(case: Case, output: str) -> None:
    for line in output.splitlines():
        folder, _, commits = line.rpartition(":")
        # One commit that `setup` made of the seed holds nothing more than the seed.
        if commits.isdigit() and int(commits) > (0 if case.world.git_history else 1):
            case.findings.add(
                "exposure",
                f"{folder} holds a Git history of {commits} commit{'s' * (commits != '1')}, "
                "which may give the answer away.",
                "Seed the files without it, and run `git init` in `setup` if the task needs a repository.",
                warn=True,
            )
