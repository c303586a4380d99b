import json
import re

import jsonschema
import pytest

from cleanstage.files.document import read_yaml
from cleanstage.suite.loading.load import load
from cleanstage.suite.loading.schema import json_schema
from tests.support.commands import EXAMPLES, ROOT, write_files

TASK = {"id": 1, "prompt": "a", "checks": [{"python": "a.py:b"}], "reference": [{"say": "c"}, "list_files"]}
SUITE = {"name": "a", "system": {"file": "b"}, "tasks": [TASK, "*.yaml", {"rows": "c.csv", "template": {}}]}


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    return jsonschema.Draft202012Validator(json_schema())


def test_the_schema_accepts_every_example_and_every_form_of_tasks(validator):
    validator.validate(SUITE)
    validator.validate(SUITE | {"world": None, "tools": None, "tasks": [TASK | {"requires": None}]})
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


def test_the_manual_names_every_key(validator):
    manual, definitions = (ROOT / "docs/suite.md").read_text(), validator.schema["$defs"]
    models = [validator.schema, *(definitions[name] for name in ("World", "Task", "Limits", "SimulatedUser"))]
    assert [key for model in models for key in model["properties"] if f"`{key}`" not in manual] == []


def test_the_manuals_suites_load(tmp_path):
    task = {"id": "a", "prompt": "b", "checks": [{"reply": "last", "equals": "c"}]}
    beside = {
        **dict.fromkeys(("shop.sql", "policy.md"), "\n"),
        "tasks/a.yaml": task,
        "generated.jsonl": json.dumps(task | {"id": "b"}),
        "cases.csv": "order,amount,tags\no1,12.5,\n",
        "samples.jsonl": '{"id": 1, "input": "The capital of Peru?", "target": "Lima"}\n',
    }
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("suite.md", "coming-from.md"))
    blocks = [block for block in re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL) if "tasks:" in block]
    assert len(blocks) >= 5
    for block in blocks:
        head = "" if block.startswith("name:") else "name: a\nworld: {postgres: []}\n"
        assert load(write_files(tmp_path, beside | {"suite.yaml": head + block})).tasks
