from datetime import date
from typing import Annotated, Literal, NotRequired, TypedDict

import jsonschema
import pytest

from cleanstage import Stores
from cleanstage.guest.errors import ToolError
from cleanstage.guest.tools import builtin, dispatch, schemas


class Line(TypedDict):
    sku: str
    note: NotRequired[str]


def order(
    db: Stores,
    lines: list[Line],
    speed: Literal["slow", "fast"],
    count: Annotated[int, "How many."] = 1,
    price: float | None = None,
):
    """Places an order.

    Args:
        lines: What to send,
            in order.
        speed (str): How soon.

    Returns:
        Its id.
    """


SCHEMA = schemas.describe(order)


def test_the_schema_comes_from_the_signature_and_the_docstring():
    fields = SCHEMA["parameters"]["properties"]
    assert SCHEMA["description"] == "Places an order.\n\nReturns: Its id."
    assert list(fields) == ["lines", "speed", "count", "price"]
    assert SCHEMA["parameters"]["required"] == ["lines", "speed"]
    assert fields["lines"]["description"] == "What to send, in order."
    assert fields["lines"]["items"]["required"] == ["sku"]
    assert fields["speed"] == {"type": "string", "enum": ["slow", "fast"], "description": "How soon."}
    assert fields["count"] == {"type": "integer", "description": "How many."}


def untyped(a): ...
def starred(*a: str): ...
def dated(a: date): ...
def unknown(a: "Nowhere"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "cause"),
    [(untyped, "has no type"), (starred, "by name"), (dated, "JSON has no date"), (unknown, "Nowhere")],
)
def test_a_signature_that_json_cannot_carry_is_refused(function, cause):
    with pytest.raises(TypeError, match=cause):
        schemas.describe(function)


@pytest.mark.parametrize("name", builtin.every())
def test_every_built_in_tool_has_a_valid_schema_and_a_description(name):
    schema = schemas.describe(builtin.every()[name])
    jsonschema.Draft202012Validator.check_schema(schema["parameters"])
    assert schema["name"] == name
    assert schema["description"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"lines": []}, "lack speed"),
        ({"lines": [], "speed": "now"}, "speed must be one of"),
        ({"lines": [], "speed": "slow", "count": True}, "count must be of type integer"),
        ({"lines": [], "speed": "slow", "colour": 1}, "unknown colour"),
        ({"lines": [{}], "speed": "slow"}, r"lines\[0\] lack sku"),
    ],
)
def test_wrong_arguments_are_named_to_the_agent(arguments, cause):
    with pytest.raises(ToolError, match=cause):
        dispatch._checked(arguments, SCHEMA["parameters"], "arguments")


def test_arguments_that_can_mean_one_thing_only_are_taken():
    given = {"lines": [{"sku": 7}], "speed": "slow", "count": 2.0, "price": None}
    taken = dispatch._checked(given, SCHEMA["parameters"], "arguments")
    assert repr(taken) == repr({"lines": [{"sku": "7"}], "speed": "slow", "count": 2})
