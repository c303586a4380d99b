import json
from itertools import groupby

import pytest

from cleanstage.checks.matching import match
from cleanstage.checks.subjects import Output
from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.longcontext.build import check, prepare
from cleanstage.longcontext.families import FAMILIES
from cleanstage.longcontext.generate import generate_needles
from cleanstage.longcontext.outcome import without_filler
from cleanstage.suite.agents import Agent
from cleanstage.suite.loading.load import load
from tests.support.commands import cleanstage, write_files

SCRIPT = Agent(script=[])
NO_PATHS = PrivatePaths([])
PROSE = "".join(
    f"Paragraph {n} begins here. It goes on for a while, and then it ends.\n\n" for n in range(200)
)


def tasks_of(folder, **options):
    defaults = {"count": 2, "lengths": [1000], "positions": [0, 50, 100], "families": ["single"]}
    return {
        task.id: task for task in load(generate_needles(folder / "suite", **defaults | options).path).tasks
    }


def context(task, agent=SCRIPT):
    return prepare(task, agent, NO_PATHS)[0].prompt


def verdicts(task, reply):
    """Whether the answer holds, and then the citation, if one is asked for."""
    parts = groupby(task.checks, lambda each: each.name.partition(":")[0])
    return [all(match(each, Output(reply)).passed for each in checks) for _, checks in parts]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_in_every_family_the_reference_passes_and_an_empty_reply_or_an_echo_fails(tmp_path, language):
    for task in tasks_of(tmp_path, language=language, families=list(FAMILIES), lengths=[300, 900]).values():
        answer, prompt = task.reference[0].say, context(task)
        assert all(verdicts(task, answer)), task.id
        assert all(prompt.count(line) == 1 for line in task.haystack.evidence)
        for cheat in ("", task.prompt, prompt, " ".join([answer, *task.haystack.distractors])):
            assert not any(verdicts(task, cheat)), (task.id, cheat)
        assert all(verdicts(task, "none")) == ("absent" in task.tags)


def test_a_citation_is_scored_apart_from_its_answer(tmp_path):
    task = tasks_of(tmp_path, families=["citation"])["citation-1000-at50-1"]
    code, label = task.reference[0].say.split()
    assert (verdicts(task, f"{code} [doc00000]"), verdicts(task, f"XX0000 {label}")) == (
        [True, False],
        [False, True],
    )


def test_the_evidence_lies_at_its_position_in_the_same_filler_with_a_fresh_value(tmp_path):
    tasks, fillers, values = tasks_of(tmp_path, lengths=[4000]), set(), set()
    for position in (0, 50, 100):
        task = tasks[f"single-4000-at{position}-1"]
        text, [evidence] = context(task).partition("\n\n")[0], task.haystack.evidence
        assert text.index(evidence) / len(text) == pytest.approx(position / 100, abs=0.01)
        fillers.add(tuple(line for line in text.split("\n") if line != evidence))
        values.add(task.reference[0].say)
    assert (len(fillers), len(values)) == (1, 3)
    assert context(tasks["single-4000-at100-2"])[:500] != text[:500]


def test_no_filler_speaks_of_the_key_that_is_asked_for(tmp_path):
    task = tasks_of(tmp_path, families=["multikey"])["multikey-1000-absent-1"]
    assert "falcon" in context(task) or "harbor" in context(task)
    task = task.model_copy(
        update={"haystack": task.haystack.model_copy(update={"avoid": ["Falcon", "harbor"]})}
    )
    own = set(context(task).partition("\n\n")[0].split("\n")) - set(task.haystack.distractors)
    assert not [line for line in own if "falcon" in line or "harbor" in line]


def test_a_length_is_counted_by_the_agents_tokenizer_even_one_that_truncates(tmp_path):
    letters = {letter: number for number, letter in enumerate(map(chr, [10, *range(32, 127)]))}
    truncation = {"direction": "Right", "max_length": 50, "strategy": "LongestFirst", "stride": 0}
    spec = {
        "version": "1.0",
        "truncation": truncation,
        "model": {"type": "BPE", "vocab": letters, "merges": []},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    task = tasks_of(tmp_path, lengths=[3000])["single-3000-at50-1"]
    built, needle = prepare(task, Agent(model="openai/x", tokenizer=tmp_path / "tokenizer.json"), NO_PATHS)
    assert 2900 <= len(built.prompt) == needle.tokens <= 3000
    assert (needle.counted_by, prepare(task, SCRIPT, NO_PATHS)[1].counted_by) == ("tokenizer", "estimate")


def test_a_file_that_is_no_tokenizer_is_named(tmp_path):
    (tmp_path / "vocab.txt").write_text("a\nb\n")
    with pytest.raises(InputError, match=r"vocab\.txt: cannot read it as a tokenizer"):
        context(
            tasks_of(tmp_path)["single-1000-at0-1"], Agent(model="openai/x", tokenizer=tmp_path / "vocab.txt")
        )


def test_the_suite_holds_no_context_and_the_record_no_long_filler(tmp_path):
    task = tasks_of(tmp_path, lengths=[50_000])["single-50000-at50-1"]
    assert (tmp_path / "suite/tasks.jsonl").stat().st_size < 10_000
    kept = without_filler(context(task), task.haystack)
    assert len(kept) < 1000
    assert task.haystack.evidence[0] in kept
    assert kept.endswith(task.prompt)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_users_documents_stand_in_place_of_filler(tmp_path, encoding):
    files = {"docs/a.md": PROSE.replace("\n", "\r\n").encode(encoding), "docs/logo.png": b"\x89PNG\0"}
    task = tasks_of(write_files(tmp_path, files), documents=tmp_path / "docs")["single-1000-at50-1"]
    lines = set(context(task).partition("\n\n")[0].split("\n"))
    assert lines - set(PROSE.split("\n")) == {*task.haystack.evidence, *task.haystack.distractors}
    assert len(lines) > 40


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"docs/a.txt": "Too short."}, "longest context takes 1,000"),
        ({"docs/a.pdf": "x"}, "no text files"),
        ({"docs/a.txt": " \n"}, "hold no text"),
        ({"docs/a.txt": b"PK\3\4\0\0\0"}, "not a text file"),
        ({}, "no such file"),
    ],
)
def test_documents_that_cannot_fill_the_context_are_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        tasks_of(write_files(tmp_path, files), documents=tmp_path / "docs")


@pytest.mark.parametrize(
    "options",
    [
        {"count": 1},
        {"count": True},
        {"count": 2.0},
        {"positions": [-1]},
        {"positions": [101]},
        {"positions": [0.5]},
        {"positions": [False]},
        {"lengths": [1000.0]},
        {"lengths": [True]},
        {"lengths": [10]},
        {"seed": True},
        {"threshold": 80},
        {"threshold": float("nan")},
        {"latency_budget": 0},
        {"families": ["hay"]},
    ],
)
def test_a_bad_option_is_refused_and_nothing_is_written(tmp_path, options):
    with pytest.raises(InputError):
        generate_needles(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_command_line_refuses_a_fraction_for_a_position(tmp_path):
    done = cleanstage("generate", "needles", "--out", tmp_path, "--positions", "0,0.5")
    assert (done.returncode, "'0.5', which is no whole number" in done.stderr) == (2, True)


def test_the_same_seed_gives_the_same_bytes_in_another_process(tmp_path):
    cleanstage("generate", "needles", "--out", tmp_path / "a", "--lengths", "16k,1k", "--lengths", 4000)
    generate_needles(tmp_path / "b")
    generate_needles(tmp_path / "c", seed=1)
    first, same, other = ((tmp_path / name / "tasks.jsonl").read_bytes() for name in "abc")
    assert first == same != other


def test_a_context_that_cannot_be_built_is_found_before_the_run(tmp_path):
    write_files(tmp_path, {"a.txt": PROSE})
    task = tasks_of(tmp_path, documents=tmp_path / "a.txt")["single-1000-at0-1"]

    def changed(**fields):
        return task.model_copy(update={"haystack": task.haystack.model_copy(update=fields)})

    with pytest.raises(InputError, match="short of a context of 90,000"):
        check([changed(length=90_000), task], SCRIPT, NO_PATHS)
    with pytest.raises(InputError, match="the length is 1000"):
        check([task, changed(evidence=[PROSE])], SCRIPT, NO_PATHS)


def test_an_avoid_that_leaves_no_filler_is_refused_before_the_run_and_is_no_hang(tmp_path):
    haystack = {"length": 300, "filler": "keys", "avoid": "access code"}
    task = {
        "id": "t",
        "prompt": "Which?",
        "haystack": haystack,
        "checks": [{"reply": "last", "contains": "x"}],
    }
    write_files(tmp_path, {"suite.yaml": {"name": "s", "tasks": [task]}})
    with pytest.raises(InputError, match=r"leaves no filler.*access code"):
        check(load(tmp_path).tasks, SCRIPT, NO_PATHS)


def test_what_a_check_reads_is_no_filler(tmp_path):
    haystack = {"length": 1000, "documents": ["."]}
    task = {"id": "t", "prompt": "Which?", "haystack": haystack, "checks": [{"python": "grade.py:right"}]}
    code = """
        from pathlib import Path

        def right(trial):
            return trial.reply in Path(__file__).with_name("answers.txt").read_text()
    """
    files = {"grade.py": code, "answers.txt": "It is the heron.\n" * 20_000, "prose.txt": PROSE}
    suite = load(write_files(tmp_path, files | {"suite.yaml": {"name": "s", "tasks": [task]}}))
    assert "heron" in context(suite.tasks[0])
    prompt = prepare(suite.tasks[0], SCRIPT, suite.private_paths)[0].prompt
    assert "Paragraph" in prompt and "heron" not in prompt
