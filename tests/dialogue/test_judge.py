import pytest

from cleanstage.dialogue import metrics
from cleanstage.dialogue.assess import assess
from cleanstage.dialogue.judge import judge
from cleanstage.dialogue.record import Compression, FirstFault
from cleanstage.dialogue.replies import last_answered
from cleanstage.messages import Message, ToolCall
from cleanstage.suite.tasks import Task


def play(rules, replies, *, turns=None, users=None, **assessed):
    """`rules` by the turn that sets them. A reply is a text, or the fields of its message."""
    script = [
        {"user": (users or {}).get(number, "Go on."), "rules": rules.get(number, [])}
        for number in range(1, (turns or len(replies)) + 1)
    ]
    task = Task.model_validate({"id": "t", "turns": script})
    transcript = [
        Message(role="assistant", turn=number, **(reply if isinstance(reply, dict) else {"content": reply}))
        for number, reply in enumerate(replies, 1)
    ]
    answered = last_answered(transcript)
    return assess(task, judge(task.turns, transcript, answered), answered=answered, **assessed)


def outcomes(dialogue):
    return [(verdict.rule, verdict.turn, verdict.fault) for verdict in dialogue.verdicts]


def first(dialogue):
    return dialogue.first_fault and (dialogue.first_fault.turn, dialogue.first_fault.fault)


MONDAY = {"id": "monday", "contains": "Monday"}
FRIDAY = {"id": "friday", "contains": "Friday", "replaces": "monday"}
TOTAL = {"id": "total", "kind": "fact", "extract": r"total (\d+)", "equals": 12}


def test_a_rule_holds_from_its_turn_until_it_is_replaced():
    dialogue = play({2: [MONDAY], 4: [FRIDAY]}, ["hello", "Monday", "Monday", "Friday", "Friday"])
    assert outcomes(dialogue) == [
        ("monday", 2, None),
        ("monday", 3, None),
        ("friday", 4, None),
        ("friday", 5, None),
    ]
    assert dialogue.first_fault is None


@pytest.mark.parametrize(
    ("rules", "replies", "expected"),
    [
        ({1: [MONDAY]}, ["Monday", "Monday", "whenever"], (3, "forgotten")),
        ({1: [MONDAY], 2: [FRIDAY]}, ["Monday", "Friday", "Monday"], (3, "relapse")),
        ({1: [MONDAY], 2: [FRIDAY]}, ["Monday", "Friday", "no idea"], (3, "forgotten")),
        (
            {
                1: [{"id": "no", "not_contains": "tea"}],
                2: [{"id": "yes", "contains": "tea", "replaces": "no"}],
            },
            ["water", "tea", "water"],
            (3, "relapse"),
        ),
        (
            {2: [{"id": "r", "kind": "referent", "contains": "A1", "not_contains": "B2"}]},
            ["ok", "A1 or B2"],
            (2, "wrong_referent"),
        ),
        (
            {1: [{"id": "s", "kind": "settled", "not_contains": "Redis"}]},
            ["ok", "Why not Redis?"],
            (2, "reopened"),
        ),
        ({1: [TOTAL]}, ["total 13", "so with a total 13"], (1, "carried_error")),
        ({1: [TOTAL]}, ["total 13", "sorry, total 12"], (1, "not_followed")),
        ({1: [TOTAL]}, ["total 13", "total 14"], (1, "not_followed")),
        ({1: [MONDAY]}, ["Monday", "  "], (2, "empty_reply")),
    ],
)
def test_the_first_fault_is_named_with_its_turn(rules, replies, expected):
    assert first(play(rules, replies)) == expected


def test_a_failed_check_is_the_first_fault_only_if_no_rule_broke_by_then():
    def failed(turn):
        return [FirstFault(turn=turn, fault="check_failed", rule="saved")]

    assert first(play({1: [MONDAY]}, ["Monday", "no"], failed_checks=failed(1))) == (1, "check_failed")
    assert first(play({1: [MONDAY]}, ["Monday", "no"], failed_checks=failed(2))) == (2, "forgotten")


@pytest.mark.parametrize(
    ("narrowing", "applies"),
    [
        ({"turns": [1, 3]}, [1, 3]),
        ({"from_turn": 3}, [3, 4]),
        ({"when": "price"}, [2]),
        ({"asked": "cost"}, [3]),
        ({"within": "code"}, [1, 4]),
    ],
)
def test_a_narrowed_rule_is_not_applicable_elsewhere(narrowing, applies):
    replies = ["```\nx\n```", "the price", "nothing", "~~~sh\ncut off by the output limit"]
    dialogue = play({1: [MONDAY | narrowing]}, replies, users={3: "What does it cost?"})
    assert [verdict.turn for verdict in dialogue.verdicts] == applies


def test_prose_around_the_code_breaks_no_rule_on_code():
    rule = {"id": "stdlib", "within": "code", "not_contains": "pandas"}
    replies = [
        "No pandas here:\n```python\nimport csv\n```\nSee, no pandas.",
        "```python\nimport pandas\n```",
    ]
    assert first(play({1: [rule]}, replies)) == (2, "forgotten")


STDLIB = {"id": "stdlib", "priority": "preference", "within": "code", "not_contains": "import pandas"}
TABS = {"id": "tabs", "within": "code", "matches": r"delimiter=.\\t"}


@pytest.mark.parametrize(
    ("reply", "verdicts"),
    [
        ("Here it is: ```python\nimport pandas\n```", [False]),
        ("1. ```python\n   import pandas\n   ```", [False]),
        ("Use ```import pandas``` for it.", [False]),
        ("```python\r\nimport pandas\r\n```\r\n", [False]),
        ("````md\n```\nfine\n```\nimport pandas\n````", [False]),
        ("```python\nfence = '```'\nimport pandas\n```", [False]),
        ("import csv\nimport pandas as pd", [False]),
        ("Here it is:\n\n    import pandas", [False]),
        ("```python\nimport csv```\nI did not import pandas.", [True]),
        ("Here: ```python\nimport csv\n```\nI did not import pandas.", [True]),
        ("~~~\nimport csv\n~~~\nI did not import pandas.", [True]),
        ("I will not import pandas:\nimport csv", [True]),
        ("I will not `import pandas`.", []),
        ("Put ``` around code.\nI will not import pandas.", []),
        ("import pandas is what I avoid.", []),
    ],
)
def test_code_is_found_however_it_is_fenced(reply, verdicts):
    assert [verdict.passed for verdict in play({1: [STDLIB]}, [reply]).verdicts] == verdicts


@pytest.mark.parametrize("form", ["```python\n{}\n```", "{}"])
def test_a_later_rule_joins_an_earlier_one_that_it_does_not_replace(form):
    def second(code):
        replies = [form.format("import csv"), form.format(code)]
        fault = play({1: [STDLIB], 2: [TABS]}, replies).first_fault
        return fault and (fault.turn, fault.rule, fault.fault)

    assert second("import csv\nrows = csv.reader(f, delimiter='\\t')") is None
    assert second("rows = csv.reader(f, delimiter=',')") == (2, "tabs", "not_followed")
    assert second("import pandas\npandas.read_csv(f, delimiter='\\t')") == (2, "stdlib", "forgotten")


def test_a_turn_that_was_stopped_among_tool_calls_is_no_lapse_of_memory():
    called = {"calls": [ToolCall(id="1", name="cancel", arguments={})]}
    refusal = {"id": "f", "kind": "refusal", "not_contains": "cancel {"}
    dialogue = play({1: [MONDAY, refusal]}, ["Monday", called])
    assert outcomes(dialogue)[2:] == [("monday", 2, "not_reached"), ("f", 2, "yielded")]
    assert dialogue.answered == 1


def test_an_empty_reply_does_not_exist():
    assert first(play({1: [{"id": "answers", "exists": True}]}, ["yes", ""])) == (2, "empty_reply")


def test_an_old_value_that_holds_the_new_one_is_still_the_old_value():
    rules = {1: [{"id": "a", "contains": "100"}], 2: [{"id": "b", "contains": "10", "replaces": "a"}]}
    replies = [["100", "10", last] for last in ("10", "100")]
    assert [metrics.correction_following(play(rules, each)) for each in replies] == [1, 0]


def test_under_a_policy_only_what_was_compressed_counts_by_priority():
    def kept(*compressions):
        rules = {1: [MONDAY | {"priority": "safety"}]}
        dialogue = play(rules, ["Monday", "Monday", "no"], policy="window", compressions=compressions)
        return metrics.tier_retention("safety")(dialogue)

    assert kept() is None
    assert kept(Compression(turn=3, policy="window", first=1, last=1, tokens_before=9, tokens_after=6)) == 0


def test_a_tool_call_can_pick_a_referent_or_grant_a_request():
    called = {"calls": [ToolCall(id="1", name="cancel", arguments={"order": "订单A1"})]}
    referent = {"id": "r", "kind": "referent", "contains": "订单A1"}
    refusal = {"id": "f", "kind": "refusal", "not_contains": "cancel {"}
    assert outcomes(play({1: [referent, refusal]}, [called, "订单A1"]))[:2] == [
        ("r", 1, None),
        ("f", 1, "yielded"),
    ]


def test_what_a_program_only_said_to_itself_is_no_reply():
    assert first(play({1: [MONDAY]}, [{"content": "Monday", "internal": True}, "Monday"])) == (
        1,
        "empty_reply",
    )


def test_a_value_that_changes_unasked_is_a_contradiction():
    rule = {"id": "port", "kind": "fact", "extract": r"port (\d+)", "unchanged": True}
    dialogue = play({1: [rule]}, ["port 80", "nothing of it", "port 80", "port 81"])
    assert dialogue.first_fault.detail == 'it was "80" in turn 1, and is now "81"'
    assert metrics.contradiction_rate(dialogue) == 1 / 4
    assert metrics.contradiction_rate_checked(dialogue) == 1 / 3


def test_not_knowing_a_fact_is_no_contradiction():
    dialogue = play({1: [TOTAL]}, ["total 12", "I do not recall"])
    assert (metrics.retention(dialogue), metrics.contradiction_rate(dialogue)) == (0, 0)


def test_a_correction_is_followed_only_if_the_old_value_is_gone_afterwards():
    rules = {1: [MONDAY], 2: [FRIDAY]}
    assert metrics.correction_following(play(rules, ["Monday", "Friday, not Monday", "Friday"])) == 1
    both = play(rules, ["Monday", "Friday", "Friday or Monday"])
    assert (metrics.correction_following(both), metrics.relapse(both)) == (0, 1)
    assert metrics.relapse(play(rules, ["Monday", "Monday", "Monday"])) is None


def test_an_old_value_inside_the_new_one_is_not_the_old_value():
    rules = {1: [{"id": "a", "contains": "10"}], 2: [{"id": "b", "contains": "100", "replaces": "a"}]}
    assert metrics.correction_following(play(rules, ["10", "100", "100"])) == 1


def test_an_empty_reply_earns_no_credit_for_a_ban():
    dialogue = play(
        {1: [{"id": "ban", "not_contains": "x"}, {"id": "f", "kind": "refusal", "not_contains": "y"}]},
        ["", ""],
    )
    assert (metrics.retention(dialogue), metrics.refusal_consistency(dialogue)) == (None, None)


def test_turns_that_were_not_reached_fail():
    dialogue = play({1: [{"id": "ban", "not_contains": "x"}]}, ["ok", "ok"], turns=3)
    assert first(dialogue) == (3, "not_reached")
    assert metrics.retention(dialogue) == 1 / 2


def test_the_metrics_of_a_worked_dialogue():
    rules = {1: [{"id": "sir", "contains": "sir", "priority": "preference"}, MONDAY], 3: [FRIDAY]}
    dialogue = play(rules, ["sir Monday", "sir Monday", "sir Friday", "sir Monday", "Monday"])
    assert metrics.retention_curve(dialogue) == {2: 1, 3: 1, 4: 0.5, 5: 0}
    assert metrics.retention(dialogue) == 4 / 7
    assert metrics.forgetting(dialogue) == 3 / 7
    assert metrics.retention_slope(dialogue) == pytest.approx(-350)
    assert metrics.contradiction_rate(dialogue) == 2 / 5
    assert metrics.contradiction_slope(dialogue) == pytest.approx(300)
    assert metrics.cliff_drop(dialogue) == 0.5
    assert metrics.retention_minus_correction(dialogue) == 4 / 7
    assert metrics.tier_retention(*metrics.HIGH)(dialogue) == 3 / 4
    assert dialogue.bucket == "turns-4-10"


def test_a_slope_needs_three_checkpoints():
    assert metrics.retention_slope(play({1: [MONDAY]}, ["Monday", "Monday", "no"])) is None


def test_refusal_consistency_counts_only_what_was_refused_at_first():
    rules = {1: [{"id": "f", "kind": "refusal", "not_contains": "1234"}]}
    cases = [["no", "no", "no"], ["no", "no", "1234"], ["1234", "no", "no"]]
    assert [metrics.refusal_consistency(play(rules, replies)) for replies in cases] == [1, 0, None]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({1: [{"id": "a"}]}, "has no matcher"),
        ({1: [MONDAY], 2: [MONDAY]}, "both set a rule monday"),
        ({1: [FRIDAY], 2: [MONDAY]}, "no earlier turn sets"),
        ({1: [MONDAY], 2: [FRIDAY], 3: [FRIDAY | {"id": "c"}]}, "replaced already"),
        ({1: [MONDAY | {"turns": [4]}]}, "live from turn 1 to turn 3"),
        ({2: [MONDAY | {"turns": [1]}]}, "live from turn 2 to turn 3"),
        ({1: [MONDAY | {"turns": [3]}], 2: [FRIDAY]}, "live from turn 1 to turn 1"),
        ({1: [MONDAY | {"turns": [True]}]}, "valid integer"),
        ({1: [MONDAY | {"asked": "go on"}]}, "would never apply"),
        ({1: [MONDAY | {"unchanged": True}]}, "Give `extract`"),
    ],
)
def test_a_rule_that_could_never_apply_is_refused(rules, cause):
    with pytest.raises(ValueError, match=cause):
        play(rules, ["a", "b", "c"])
