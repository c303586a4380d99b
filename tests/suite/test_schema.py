import jsonschema
import pytest

from cleanstage.suite.document import read_yaml
from cleanstage.suite.schema import json_schema
from tests.support.commands import EXAMPLES

TASK = {"id": 1, "prompt": "a", "checks": [{"python": "a.py:b"}], "reference": [{"say": "c"}, "list_files"]}
SUITE = {"name": "a", "system": {"file": "b"}, "tasks": [TASK, "*.yaml", {"rows": "c.csv", "template": {}}]}


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    return jsonschema.Draft202012Validator(json_schema())


def test_the_schema_accepts_every_example_and_every_form_of_tasks(validator):
    validator.validate(SUITE)
    for file in EXAMPLES.glob("**/suite.yaml"):
        validator.validate(read_yaml(file)[0].data)


@pytest.mark.parametrize(
    "change",
    [
        {"sources": []},
        {"world": {"postgress": []}},
        {"tasks": [TASK | {"checks": [{"reply": "first"}]}]},
        {"tasks": [TASK | {"reference": [{"say": "a", "sql": {}}]}]},
    ],
)
def test_the_schema_refuses_what_the_loader_does(validator, change):
    assert not validator.is_valid(SUITE | change)


def test_an_editor_can_show_what_a_key_means(validator):
    assert (
        "never sees"
        in validator.schema["$defs"]["SimulatedUser"]["properties"]["instructions"]["description"]
    )
