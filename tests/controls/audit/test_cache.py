import pytest

from cleanstage.controls.audit.cache import Cache
from cleanstage.controls.results import Finding, Gap, TaskAudit
from cleanstage.suite.loading.load import load
from tests.support.commands import write_files
from tests.support.desk import SOUND, WORLD, desk_suite
from tests.support.mock_engine import mock_engine


def key_of(folder):
    suite = load(folder)
    return Cache(suite).key(suite.tasks[0], None)


def test_an_edited_seed_or_tool_moves_the_cache_key(tmp_path):
    def key(files):
        return key_of(write_files(tmp_path, files))

    desk_suite(write_files(tmp_path, {"tools.py": ""}), SOUND, tools=["sql", "tools.py"])
    edits = [{}, {"tools.py": "# new"}, {"workspace/new.txt": ""}, {"desk.sql": "select 1;"}]
    assert len({key(edit) for edit in edits}) == 4
    assert key({}) == key({"unrelated.txt": "x"})
    before = key({})
    desk_suite(tmp_path, SOUND, tools=["sql", "tools.py"], ignore=["postgres/log"])
    assert key({"desk.sql": "select 1;"}) != before


@pytest.mark.parametrize(
    "edited",
    ["rates.py", "rules/__init__.py", "rules/limits.py", "rules/expected.json", "rules/answers/close.txt"],
)
def test_what_tools_and_checks_import_or_read_moves_the_cache_key(tmp_path, edited):
    files = {
        "tools.py": "import rates\n",
        "checks.py": "def check(trial):\n    import rules\n",
        "rates.py": "",
        "rules/__init__.py": "from . import limits\n",
        "rules/limits.py": "FILES, NO_FILES = ['expected.json', 'answers/'], ['', '..', '\\0', 'x' * 999]\n",
        "rules/expected.json": "1",
        "rules/answers/close.txt": "1",
    }
    task = SOUND | {"checks": [{"python": "checks.py:check"}]}
    desk_suite(write_files(tmp_path, files), task, tools=["tools.py"])
    before = key_of(tmp_path)
    write_files(tmp_path, {"unrelated.py": ""})
    assert key_of(tmp_path) == before
    write_files(tmp_path, {edited: files[edited] + "\n"})
    assert key_of(tmp_path) != before


def test_a_task_s_limit_that_restores_the_default_moves_the_cache_key(tmp_path):
    def key(limits):
        return key_of(desk_suite(tmp_path, SOUND | {"limits": limits}, limits={"steps": 1}))

    assert key({"seconds": 9, "steps": 30}) != key({"seconds": 9})


@pytest.mark.parametrize(
    "keys",
    [
        {"world": WORLD | {"pip": "top.txt"}},
        {"world": WORLD | {"services": [{"name": "api", "command": "true", "pip": "top.txt"}]}},
        {"tools": [{"mcp": "true", "pip": "top.txt"}]},
    ],
    ids=["world", "service", "MCP server"],
)
def test_a_file_that_a_requirements_file_includes_moves_the_cache_key(tmp_path, keys):
    write_files(tmp_path, {"top.txt": "-r inner.txt\n", "inner.txt": "idna==3.9\n"})
    before = key_of(desk_suite(tmp_path, SOUND, **keys))
    assert key_of(write_files(tmp_path, {"inner.txt": "idna==3.10\n"})) != before


def test_the_key_follows_an_image_s_tag_and_there_is_none_before_the_pull(tmp_path):
    folder = desk_suite(tmp_path, SOUND, world=WORLD | {"image": "mine:latest"})
    with mock_engine(tmp_path) as engine:
        assert key_of(folder) is None
        engine.add_image("mine:latest", Id="one")
        first = key_of(folder)
        assert first is not None
        assert key_of(folder) == first
        engine.add_image("mine:latest", Id="two")
        assert key_of(folder) not in (None, first)


def finding(control, severity="error"):
    return {"findings": [Finding(control=control, task="close", severity=severity, detail="", mend="")]}


@pytest.mark.parametrize(
    ("result", "kept"),
    [
        (finding("noop"), True),
        (finding("reference", "warning"), True),
        (finding("reference"), False),
        (finding("start"), False),
        ({"not_covered": [Gap(control="exposure", task="close", why="")]}, False),
    ],
)
def test_what_a_busy_machine_could_have_caused_is_not_kept(tmp_path, monkeypatch, result, kept):
    monkeypatch.setattr("cleanstage.controls.audit.cache.cache_dir", lambda _: tmp_path)
    cache = Cache(load(desk_suite(tmp_path, SOUND)))
    cache.put("key", TaskAudit(task="close", **result))
    assert bool(cache.get("key")) == kept
