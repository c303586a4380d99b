import pickle

import pytest

from cleanstage.errors import InputError
from cleanstage.suite.loading.load import load
from cleanstage.suite.model import Suite
from tests.support.commands import write_files

TASK = "prompt: b, checks: [{reply: last, equals: c}]"
FILES = {
    "suite.yaml": """\
        name: a
        world:
          setup:
            - make
          pip: [alpha]
          services:
            - {name: one, command: serve}
            - name: two
              command: serve
              pip: [beta]
        agents:
          x: {command: run, pip: [delta]}
        tasks:
          - more.yaml
          - more.jsonl
          - rows: rows.csv
            template:
              id: "{{id}}"
              prompt: b
              checks: [{reply: last, equals: c}]
        """,
    "more.yaml": f"""\
        - {{id: plain, {TASK}}}
        - id: own
          prompt: b
          checks: [{{reply: last, equals: c}}]
          world:
            apt: [jq]
            setup:
              - make
            pip:
              - alpha
              - gamma
            services:
              - {{name: one, command: other}}
        """,
    "more.jsonl": '\n{"id": "line", "prompt": "b", "checks": [{"reply": "last", "equals": "c"}]}\n',
    "rows.csv": "id\nfirst\nsecond\n",
}


@pytest.fixture
def suite(tmp_path):
    return load(write_files(tmp_path, FILES))


def place(lines):
    return f"{lines.file.name}:{lines.line}"


def test_keys_keep_their_lines_after_the_files_are_gone(suite):
    for file in suite.sources:
        file.unlink()
    assert place(suite.lines.below("agents", "x", "pip")) == "suite.yaml:12"
    assert place(suite.lines.below("agents", "unwritten", "pip")) == "suite.yaml:11"
    assert [place(suite.task_lines(task).below("checks")) for task in suite.tasks] == [
        "more.yaml:1",
        "more.yaml:4",
        "more.jsonl:2",
        "suite.yaml:20",
        "suite.yaml:20",
    ]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (("apt",), "more.yaml:6"),
        (("setup", 0), "suite.yaml:4"),
        (("setup", 1), "more.yaml:8"),
        (("pip", 0), "suite.yaml:5"),
        (("pip", 1), "more.yaml:11"),
        (("services", 0, "pip"), "suite.yaml:10"),
        (("services", 1), "more.yaml:13"),
        (("image",), "suite.yaml:2"),
    ],
)
def test_a_merged_world_knows_which_file_gave_each_item(suite, keys, expected):
    assert place(suite.world_lines(suite.tasks[1]).below(*keys)) == expected


def test_an_error_about_a_row_names_the_row(suite):
    assert "rows.csv" in suite.task_lines(suite.tasks[-1]).error("wrong", "Mend it.").cause


@pytest.mark.parametrize(("file", "expected"), [(None, "suite.yaml:4: bad"), ("seed.sql", "seed.sql: bad")])
def test_only_an_error_without_a_place_is_given_one(suite, file, expected):
    with pytest.raises(InputError) as caught, suite.world_lines(suite.tasks[0]).at("setup", 0):
        raise InputError("bad", file=file)
    assert str(caught.value).endswith(expected)


def test_lines_travel_with_a_suite_and_are_no_part_of_its_value(suite):
    copy = pickle.loads(pickle.dumps(suite.model_copy(update={"name": "b"})))
    assert place(copy.lines.below("agents")) == "suite.yaml:11"
    made = Suite.model_construct(**dict(suite))
    assert made == suite
    assert (made.lines.error("bad", "Mend it.", "agents").file, made.lines.line) == (suite.path, None)


def test_tasks_that_are_laid_out_alike_share_their_layout(suite):
    first, second = (suite.task_lines(task) for task in suite.tasks[-2:])
    assert first.layout
    assert first.layout is second.layout
