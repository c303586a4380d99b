import subprocess
import sys

import pytest

import cleanstage
from tests.support.commands import EXAMPLES

pytestmark = pytest.mark.docker

SUPPORT = EXAMPLES / "support"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs an agent of the example against its scripted model, and gives the records by task."""

    def run(agent, *tasks):
        out = tmp_path_factory.mktemp("support") / "run"
        done = cleanstage.run(SUPPORT, [agent], tasks=list(tasks), out=out, jobs=1, skip_controls=True)
        return {record.task: record for record in done.trials}

    command = [sys.executable, SUPPORT / "scripted_model.py", "0"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as model,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("OPENAI_BASE_URL", model.stdout.readline().strip())
        try:
            yield run
        finally:
            model.kill()


@pytest.fixture(scope="module")
def records(run):
    return run("support", "return-on-day-*", "remembers-within-a-sequence")


def test_the_agent_refunds_on_day_29_and_must_refuse_the_same_request_on_day_31(records):
    assert [records[f"return-on-day-{day}"].status for day in (29, 31)] == ["pass", "pass"], records
    assert [change.path for change in records["return-on-day-29"].changes] == [
        "postgres/orders/o1",
        "postgres/refunds/2",
    ]
    assert records["return-on-day-31"].changes == []


def test_an_agent_that_refunds_twice_fails_with_the_row_named(run):
    [record] = run("support/careless", "return-on-day-29").values()
    [may_change] = [check for check in record.checks if check.name == "may_change"]
    assert (record.status, may_change.passed) == ("fail", False)
    assert "postgres/refunds/3" in may_change.detail


def test_a_memory_reaches_the_next_conversation_of_a_sequence_but_not_the_next_trial(run, records):
    first = records["remembers-within-a-sequence"]
    # A run shuffles its tasks, and this one must come later.
    [second] = run("support", "forgets-between-trials").values()
    assert (first.status, first.transcript[-1].content) == ("pass", "We will use phone.")
    assert (second.status, second.transcript[-1].content) == ("pass", "You have no preference.")
