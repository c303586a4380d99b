import pytest

from cleanstage.errors import InputError
from cleanstage.files.writing import write_suite
from cleanstage.suite.loading.load import load

TASK = {"id": "a", "prompt": "b", "checks": [{"reply": "last", "equals": "c"}]}


def test_a_suite_appears_whole_or_not_at_all(tmp_path):
    def write(document):
        return write_suite(tmp_path / "out", "needles", {}, {"name": "a"}, [TASK], {"docs/a.txt": document})

    with pytest.raises(InputError, match="cannot write the suite"):
        write(tmp_path / "absent.txt")
    assert list(tmp_path.iterdir()) == []
    assert load(write("text").path).tasks[0].id == "a"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["docs", "suite.yaml", "tasks.jsonl"]
