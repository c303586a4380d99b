"""No task is passed over, no text is cut by a comment, and no row of units is taken for a record."""

import pytest

from cleanstage.errors import InputError
from cleanstage.files.tables import read_table
from cleanstage.suite.loading.load import load
from tests.support.commands import write_files


def task(name):
    return {"id": name, "prompt": "Say hi.", "checks": [{"reply": "last", "contains": "hi"}]}


TREE = {
    "tasks/a.yaml": task("a"),
    "tasks/billing/b.json": task("b"),
    "tasks/billing/eu/c.yml": [task("c")],
    "tasks/billing/orders.json": [{"id": 1, "total": 5}],
    "tasks/.drafts/d.yaml": task("d"),
    "tasks/run/.cleanstage-output": "",
    "tasks/run/e.json": task("e"),
}


@pytest.mark.parametrize("entries", [["tasks"], ["tasks/*"], ["tasks", "tasks/billing/eu"]], ids=str)
def test_a_folder_of_tasks_is_read_to_any_depth(tmp_path, entries):
    write_files(tmp_path, TREE | {"suite.yaml": {"name": "s", "tasks": entries}})
    (tmp_path / "tasks/billing/eu/up").symlink_to(tmp_path / "tasks")
    assert sorted(each.id for each in load(tmp_path).tasks) == ["a", "b", "c"]


def test_a_broken_task_in_a_subfolder_is_reported(tmp_path):
    broken = {"tasks/billing/f.yaml": "id: f\nprompt: [oops\n"}
    with pytest.raises(InputError, match=r"f\.yaml:\d: not valid YAML"):
        load(write_files(tmp_path, TREE | broken | {"suite.yaml": {"name": "s", "tasks": ["tasks"]}}))


def with_lines(folder, prompt="prompt: Hi.", expected="contains: hi"):
    text = f"name: s # ü😀\ntasks:\n- id: t #y\n  {prompt}\n  checks:\n  - reply: last\n    {expected}\n"
    (folder / "suite.yaml").write_text(text, encoding="utf-8")
    return load(folder).tasks[0]


@pytest.mark.parametrize(
    ("lines", "line"),
    [
        ({"prompt": "prompt: Post in #general"}, 4),
        ({"prompt": "prompt: Close\n    #12 today"}, 5),
        ({"expected": "contains: PR #9"}, 7),
        ({"expected": "equals: #ff0000"}, 7),
        ({"expected": "not_contains:\n    - room #4"}, 8),
        ({"expected": "contains: 12 #34"}, 7),
    ],
)
def test_a_text_that_a_comment_cuts_is_refused(tmp_path, lines, line):
    with pytest.raises(InputError, match="for a comment") as caught:
        with_lines(tmp_path, **lines)
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("written", "prompt"),
    [
        ("prompt: Close it # for good", "Close it"),
        ('prompt: "Close #12" #why', "Close #12"),
        ("prompt: Learn C#", "Learn C#"),
        ("prompt: Close it\n  #tags: [old]", "Close it"),
        ("prompt: |-\n    Close #12", "Close #12"),
    ],
)
def test_a_comment_that_is_meant_is_no_fault(tmp_path, written, prompt):
    assert with_lines(tmp_path, prompt=written).prompt == prompt


def first_row(folder, text):
    return next(read_table(write_files(folder, {"t.csv": text}) / "t.csv").rows())


@pytest.mark.parametrize(
    "text",
    [
        "part,length,cost\n,mm,EUR\nbolt,40,0.5\nnut,8,0.1\n",
        "part;length\n-;furlongs\nbolt;40,5\n",
        "time,speed\ns,m/s\n0,1.5\n1,2.5\n",
        "part,length\n(name),[mm]\nbolt,40\n",
        "part,length\nUnit,mm\nbolt,40\n",
    ],
)
def test_a_row_of_units_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"t\.csv:2: this row holds units"):
        first_row(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "question,answer\nThe unit of mass?,kg\nTwo and two?,4\nThree and one?,4\n",
        "id,answer\n1,kg\n2,40\n",
        "answer\nkg\n4\n5\n",
        "id,unit,note\no1,kg,\no2,g,fragile\n",
        "id,weight\n,n/a\no2,5\n",
        "note,answer\n,kg\n,4\nhard,5\n,m\n",
    ],
)
def test_a_record_that_holds_a_unit_loads(tmp_path, text):
    assert first_row(tmp_path, text)[0] == 2
