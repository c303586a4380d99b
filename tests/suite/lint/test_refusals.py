"""Runs that are refused before anything is baked, and so without Docker."""

import pytest

import cleanstage
from cleanstage.api.validate import validate
from cleanstage.errors import InputError
from cleanstage.suite.agents import resolve
from cleanstage.suite.lint.refusals import refuse_unsound
from cleanstage.suite.loading.load import load
from tests.support.commands import write_files

HEAD = """\
name: a
agents:
  program: {command: ./agent}
  script: {script: [{say: Hi.}]}
  lost: {python: "desk:answer", files: code}
  prompted: {model: openai/m, system: Be brief.}
  misled: {model: openai/m, system: rules.txt}
tasks: tasks.yaml
"""
STATE = "checks: [{file: c, exists: true}]"
TOUCH = "reference: [{shell: {command: touch c}}]"
REPLY = "checks: [{reply: last, contains: c}]"


def suite_with(folder, head, task):
    tasks = f"- {{id: first, prompt: p, {REPLY}}}\n- {{id: second, prompt: p, {task}}}\n"
    files = {"suite.yaml": f"{HEAD}{head}\n", "tasks.yaml": tasks, "code/desk.py": "def reply(): ...\n"}
    return write_files(folder, files | {"checks.py": "def holds(trial): ...\n"})


@pytest.mark.parametrize(
    ("head", "task", "agent", "place", "said"),
    [
        ("tools: [files]", STATE, "openai/m", "tasks.yaml:2", "Add `may_change: "),
        ("", STATE, "program", "tasks.yaml:2", "task second checks the state"),
        ("", "checks: [{any_of: [{python: 'checks.py:holds'}]}]", "program", "tasks.yaml:2", "no `may_ch"),
        ("", f"{STATE}, may_change: [mail]", "program", "tasks.yaml:2", "no store `mail`"),
        ("system: prompts/desk.md", REPLY, "program", "suite.yaml:9", "{file: prompts/desk.md}"),
        ("", REPLY, "misled", "suite.yaml:7", "the very text `rules.txt`"),
        ("tools: []", f"{STATE}, {TOUCH}", "openai/m", "suite.yaml:9", "grants no tools"),
        ("", REPLY, "lost", "suite.yaml:5", "no function `answer`"),
        ("", "checks: [{python: 'checks.py:hold'}]", "script", "checks.py", "no function `hold`"),
    ],
)
def test_a_run_that_could_only_mislead_is_refused(tmp_path, head, task, agent, place, said):
    with pytest.raises(InputError) as caught:
        cleanstage.run(suite_with(tmp_path, head, task), agent, out=tmp_path / "run", skip_controls=True)
    assert str(caught.value).startswith(f"{tmp_path / place}:")
    assert said in str(caught.value)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("head", "task", "agent"),
    [
        ("tools: [files]", STATE, "script"),
        ("", STATE, "openai/m"),
        ("tools: [files]", f"{STATE}, {TOUCH}", "openai/m"),
        ("", f"{STATE}, {TOUCH}", "program"),
        ("", f"{STATE}, may_change: ['*']", "program"),
        ("", f"{STATE}, may_change: [mail, files/c]", "program"),
        ("", f"{REPLY}, requires: [{{file: c, exists: false}}]", "program"),
        ("system: desk.md", REPLY, "prompted"),
    ],
)
def test_an_agent_that_a_mistake_does_not_concern_is_let_through(tmp_path, head, task, agent):
    suite = load(suite_with(tmp_path, head, task))
    assert refuse_unsound(suite, suite.tasks, {agent: resolve(suite.agents, agent)}) is None


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (f"{TOUCH}, expect_errors: [2]", "has no call 2"),
        ("reference: [{say: a}], expect_errors: [1]", "has no call 1"),
        ("expect_errors: [1]", "has no call 1"),
        (f"{TOUCH}, expect_errors: [0]", "expect_errors"),
        (f"{TOUCH}, may_change: [], alternatives: [[]]", "reads `alternatives`"),
    ],
)
def test_a_key_that_nothing_would_read_is_refused_at_load(tmp_path, keys, said):
    with pytest.raises(InputError, match=said):
        load(suite_with(tmp_path, "", f"{STATE}, {keys}"))


def test_a_call_that_is_meant_to_fail_may_have_wrong_arguments(tmp_path):
    task = f"{STATE}, reference: [{{say: a}}, {{shell: {{cmd: a}}}}]"
    assert "no argument `cmd`" in str(validate(suite_with(tmp_path, "", task)).warnings)
    meant = suite_with(tmp_path, "", f"{task}, expect_errors: [1]")
    assert "no argument `cmd`" not in str(validate(meant).warnings)
