import pytest

from cleanstage.dialogue.context import Compressing
from cleanstage.messages import Message, Reply, ToolCall
from cleanstage.suite.context import ContextPolicy
from cleanstage.suite.turns import Turn


class Listener:
    def __init__(self, answer="ok"):
        self.answer, self.requests = answer, []

    def reply(self, messages, tools):
        self.requests.append([message.content for message in messages])
        return Reply(message=Message(role="assistant", content=f"{self.answer}{len(self.requests)}"))


def converse(turns, /, **policy):
    model, summariser = Listener(), Listener("summary")
    compressing = Compressing(model, ContextPolicy(**policy), turns, summariser, [])
    history = [Message(role="system", content="system")]
    for number, turn in enumerate(turns, 1):
        history = history[:1] if turn.new_conversation else history
        history.append(Message(role="user", content=turn.user, turn=number))
        history.append(compressing.reply(history, []).message.model_copy(update={"turn": number}))
    return model.requests, summariser.requests, compressing.log


def plain(count):
    return [Turn(user=f"u{number}") for number in range(1, count + 1)]


def ruled(user, priority, **more):
    return Turn(user=user, rules=[{"id": user.split()[0], "priority": priority, "contains": "x", **more}])


def test_a_window_sends_the_system_prompt_and_the_last_turns_and_logs_each_cut():
    requests, _, log = converse(plain(4), policy="window", turns=2)
    assert requests[1] == ["system", "u1", "ok1", "u2"]
    assert requests[3] == ["system", "u3", "ok3", "u4"]
    assert [(each.turn, each.first, each.last) for each in log] == [(3, 1, 1), (4, 1, 2)]
    assert all(each.tokens_after < each.tokens_before for each in log)


def test_a_tool_call_keeps_its_result_and_its_turn_is_compressed_once():
    model = Listener()
    compressing = Compressing(model, ContextPolicy(policy="window", turns=1), [], model, [])
    history = [Message(role="user", content="u1", turn=1), Message(role="user", content="u2", turn=2)]
    compressing.reply(history, [])
    history.append(Message(role="assistant", calls=[ToolCall(id="1", name="sql")], turn=2))
    compressing.reply([*history, Message(role="tool", content="rows", call_id="1", turn=2)], [])
    assert (model.requests[1], len(compressing.log)) == (["u2", "", "rows"], 1)


def test_a_summary_stands_for_old_turns_and_is_folded_into_the_next():
    requests, asked, log = converse(plain(8), policy="summary", turns=4)
    assert requests[4] == ["system", "[Summary of the conversation so far:\nsummary1]\n\nu4", "ok4", "u5"]
    assert asked[0][0].endswith(
        "user: u1\nassistant: ok1\nuser: u2\nassistant: ok2\nuser: u3\nassistant: ok3"
    )
    assert "summary so far: summary1\nuser: u4" in asked[1][0]
    assert [(each.turn, each.last, each.summary) for each in log] == [(5, 3, "summary1"), (8, 6, "summary2")]


def test_a_summary_does_not_reach_the_next_chat_of_a_sequence():
    turns = [*plain(3), Turn(user="fresh", new_conversation=True)]
    assert converse(turns, policy="summary", turns=2)[0][-1] == ["system", "fresh"]


@pytest.mark.parametrize(("tokens", "kept"), [(2, [3]), (4, [3, 4]), (6, [1, 3, 4]), (99, [1, 2, 3, 4])])
def test_priority_gives_up_details_first_and_safety_last(tokens, kept):
    turns = [ruled("a goal", "goal"), ruled("b detail", "detail"), ruled("c safety", "safety")]
    turns += [ruled("d liking", "preference"), *plain(2)]
    requests, _, log = converse(turns, policy="priority", turns=1, tokens=tokens)
    assert log[-1].kept == kept
    assert requests[-1][1] == "[The user said earlier:\n{}]\n\nu2".format(
        "\n".join(turns[n - 1].user for n in kept)
    )


def test_priority_never_keeps_a_message_without_its_correction():
    rules = [{"id": "s", "priority": "safety", "contains": "x"}, {"id": "old", "contains": "x"}]
    turns = [Turn(user="safe Monday", rules=rules), ruled("no Friday", "detail", replaces="old"), *plain(1)]
    assert converse(turns, policy="priority", turns=1, tokens=4)[2][-1].kept == [1, 2]
    assert converse(turns, policy="priority", turns=1, tokens=3)[2][-1].kept == [2]


def test_an_option_that_the_policy_does_not_read_is_refused():
    with pytest.raises(ValueError, match="does not read `tokens`"):
        ContextPolicy(policy="window", tokens=50)
