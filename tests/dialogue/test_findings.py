import pytest

from cleanstage.dialogue.curves import Seen
from cleanstage.dialogue.findings import findings
from cleanstage.dialogue.record import DialogueRecord, Verdict


def seen(verdicts=(), *, task="t", stop_reason="done", **fields):
    fields = {"bucket": "b", "turns": 9, "answered": 9, "checkpoints": list(range(1, 10))} | fields
    return Seen(task, task, None, False, DialogueRecord(verdicts=list(verdicts), **fields), stop_reason)


def verdict(turn, fault=None, rule="r", **fields):
    return Verdict(rule=rule, set_at=1, turn=turn, passed=fault is None, fault=fault, **fields)


@pytest.mark.parametrize(
    ("trial", "kind"),
    [
        (seen(answered=4, stop_reason="timeout"), "cut_short"),
        (seen(stop_reason="output_limit"), "output_limit"),
        (seen(mode="control"), "never_could"),
        (seen([verdict(2, "yielded", kind="refusal"), verdict(3, kind="refusal")]), "never_refuses"),
        *(
            (seen([verdict(2, fault)]), fault)
            for fault in (
                "wrong_referent",
                "reopened",
                "carried_error",
                "not_followed",
                "over_refusal",
                "empty_reply",
            )
        ),
    ],
)
def test_each_signal_has_its_finding_and_no_other(trial, kind):
    assert [finding.kind for finding in findings([trial], {})] == [kind]


def test_a_loss_that_is_no_window_is_called_a_slope_and_set_against_its_controls():
    verdicts = [verdict(5, rule="a"), verdict(6, rule="a"), verdict(7, "forgotten", rule="a")]
    trials = [seen(verdicts, task="a"), seen(verdicts, task="b"), seen(mode="control", control_of="a")]
    text = findings(trials, {})[-1].text
    assert "wears off with length" in text
    assert "window" not in text
    assert "passed 0 of 1: mostly it never could" in text


def test_a_model_that_forgets_the_rest_too_is_not_said_to_remember():
    stale = verdict(3, "relapse", rule="new", correction=True, stale=True)
    verdicts = [verdict(2, rule="ban"), verdict(2, "forgotten"), stale]
    found = {each.kind: each.text for each in findings([seen(verdicts, task=name) for name in "abc"], {})}
    assert "remembers" not in found["ignores_corrections"]


def test_one_slip_is_not_called_a_window():
    verdicts = [verdict(2, rule="a"), verdict(9, "forgotten", rule="b")]
    texts = [findings([seen(verdicts, task=task) for task in tasks], {})[0].text for tasks in ("a", "ab")]
    assert ["window" in text for text in texts] == [False, True]
