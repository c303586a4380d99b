import pytest
from pydantic import ValidationError

from cleanstage.errors import InputError
from cleanstage.suite.agents import Agent, resolve


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({}, "does nothing"),
        ({"model": "llama"}, "names no provider"),
        ({"command": "x", "script": []}, "of one kind"),
        ({"command": "x", "temperature": 0}, "does not read `temperature`"),
        ({"python": "a:b", "context": "window"}, "does not read `context`"),
        ({"model": "openai/m", "pip": ["x"]}, "does not read `pip`"),
        ({"script": [], "model": "openai/m"}, "does not read `model`"),
        ({"model": "anthropic/m", "seed": 1}, "no `seed`"),
        ({"model": "openai/m", "base_url": "localhost:8080"}, "no URL"),
        ({"model": "openai/m", "base_url": "http://h:port"}, "no URL"),
        ({"model": "openai/m", "base_url": "http://u:p@h"}, "password"),
        ({"model": "openai/m", "key_env": "sk-pasted"}, "never the key"),
        ({"model": "openai/m", "extra_body": {"messages": []}}, "cannot set"),
        ({"model": "openai/m", "prices": {"input": -1}}, "greater than or equal"),
        ({"model": "openai/m", "context": "window", "conversation": {"field": "id"}}, "keeps the history"),
        ({"python": "agent.reply"}, "MODULE:FUNCTION"),
    ],
)
def test_an_agent_that_cannot_work_as_written_is_refused(written, cause):
    with pytest.raises(ValidationError, match=cause):
        Agent.model_validate(written)


def test_one_base_url_and_key_serve_other_models_but_its_prices_do_not():
    hub = Agent(model="openai/a", base_url="http://h", key_env="HUB_KEY", prices={"input": 1})
    other = resolve({"hub": hub}, "hub/org/b")
    assert (other.model_name, other.base_url, other.key_env, other.prices) == (
        "org/b",
        "http://h",
        "HUB_KEY",
        None,
    )


def test_an_unknown_agent_gets_a_guess():
    with pytest.raises(InputError, match="Did you mean reference"):
        resolve({}, "referense")
