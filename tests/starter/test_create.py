import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from cleanstage.errors import InputError
from cleanstage.starter.create import init
from tests.support.commands import cleanstage, cleanstage_json, write_files


@pytest.mark.docker
def test_the_starter_passes_a_strict_audit_as_written(tmp_path):
    assert cleanstage("init", tmp_path / "new" / "suite").returncode == 0
    result = cleanstage_json("audit", tmp_path / "new" / "suite", "--strict")
    assert result["findings"] == []
    assert [point["status"] for point in result["checklist"]] == ["pass"] * 9


def test_the_starter_points_editors_to_a_schema_that_it_meets(tmp_path):
    init(tmp_path)
    text = (tmp_path / "suite.yaml").read_text()
    schema = tmp_path / text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    jsonschema.validate(YAML(typ="safe").load(text), json.loads(schema.read_text()))


@pytest.mark.parametrize("name", ["suite.yaml", "workspace/handover.txt", "workspace", "suite.schema.json"])
def test_nothing_is_written_where_anything_would_be_overwritten(tmp_path, name):
    write_files(tmp_path, {name: "mine"})
    with pytest.raises(InputError, match="overwrites nothing"):
        init(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize("url", ["", "no url"])
def test_a_bad_database_url_leaves_no_folder(tmp_path, url):
    with pytest.raises(InputError, match="postgresql://USER"):
        init(tmp_path / "suite", from_postgres=url)
    assert not (tmp_path / "suite").exists()
