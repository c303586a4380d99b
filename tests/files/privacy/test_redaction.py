import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cleanstage.files.privacy.redaction import Redactor, Secret, escape, unescape
from cleanstage.messages import Message, ToolCall

ODD = 'pa"ss/wörd 42'
SECRETS = [Secret("hunter2", "pw"), Secret("hunter2-and-more", "pw"), Secret(ODD, "odd")]
MANY = [Secret(f"{number:06}-token", "t") for number in range(300)]


@pytest.mark.parametrize("others", [[], MANY])
@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a hunter2.", "a [secret:pw]."),
        ("xhunter2-and-morex", "x[secret:pw#2]x"),
        ("hunter22", "hunter22"),
        (r"a\nhunter2", r"a\n[secret:pw]"),
        ("hunter2 and", "[secret:pw] and"),
        ('pa"ss/wörd… (90 characters)', "[secret]… (90 characters)"),
        (json.dumps(ODD), '"[secret:odd:json]"'),
        (f"?p={quote(ODD, safe='')}", "?p=[secret:odd:url]"),
        ("aHVudGVyMi1hbmQtbW9yZQ==", "[secret:pw#2:base64]=="),
    ],
)
def test_a_secret_is_found_in_each_spelling(text, shown, others):
    assert Redactor([*SECRETS, *others]).redact(text) == shown


@pytest.mark.parametrize("value", ["postgres", "true", "123456", "secret", "********"])
def test_a_value_that_any_text_may_hold_is_left(value):
    assert Redactor([Secret(value, "pw")]).redact(f"{value}/orders") == f"{value}/orders"


def test_a_model_is_searched_through_but_keeps_its_ids():
    call = ToolCall(id="hunter2", name="login", arguments={"hunter2": ["hunter2", 1]})
    [redacted] = Redactor(SECRETS).redact(Message(role="assistant", calls=[call])).calls
    assert (redacted.id, redacted.arguments) == ("hunter2", {"[secret:pw]": ["[secret:pw]", 1]})


def test_a_secret_of_the_host_is_never_put_back():
    redactor = Redactor([*SECRETS, Secret("model-key-1", None), Secret("ci-token-1", "CI", in_world=False)])
    assert redactor.restore(redactor.redact("model-key-1 ci-token-1 hunter2")) == "[key] [secret:CI] hunter2"


PIECES = [
    ODD,
    json.dumps(ODD),
    "hunter2",
    "-and-more",
    "[secret:pw]",
    "[secret::pw]",
    "[secret:",
    "]",
    " ",
    "a",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_what_is_stored_gives_the_text_back_and_holds_no_secret(text):
    redactor = Redactor(SECRETS)
    stored = redactor.redact(escape(text))
    assert ODD not in stored
    assert "hunter2-and-more" not in stored
    assert unescape(redactor.restore(stored)) == text


def test_deeply_nested_data_is_searched_too():
    nested = json.loads("[" * 600 + '"hunter2"' + "]" * 600)
    assert "[secret:pw]" in json.dumps(Redactor(SECRETS).redact(nested))
