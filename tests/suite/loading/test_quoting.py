"""A table's cell stays data in a command, a query and a pattern. The real shell and SQLite are the judges."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest

from cleanstage.errors import InputError
from cleanstage.suite.loading.load import load
from tests.support.commands import write_files

CELLS = [
    "plain",
    "two words",
    "$HOME",
    "$(echo x)",
    "`echo x`",
    '3" nail',
    "O'Neill",
    "a\\b",
    "a\nb",
    "*",
    "a; echo b",
    "#1",
    "x' or '1'='1",
    "ü — 漢",
]


def filled(folder, key, text, cell):
    """The text of a check, for a table of that one cell."""
    check = {"command": {}, "sql": {"equals": 1}, "matches": {"reply": "last"}}[key] | {key: text}
    template = {"id": "t", "prompt": "Go.", "checks": [check]}
    suite = {"name": "s", "world": {"postgres": []}, "tasks": [{"rows": "rows.jsonl", "template": template}]}
    write_files(folder, {"suite.yaml": suite, "rows.jsonl": json.dumps({"x": cell})})
    return load(folder).tasks[0].checks[0].model_dump(mode="json")[key]


def printed(command):
    return subprocess.run(["sh", "-c", command], capture_output=True, encoding="utf-8", check=True).stdout


def selected(query):
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute(query).fetchone()[0]


COMMANDS = [
    "printf %s SLOT",
    'printf %s "SLOT"',
    "printf %s 'SLOT'",
    'printf %s "$(printf %s "SLOT")"',
    ": \"it's\" \\' # don't\nprintf %s SLOT",
    ": <<END\nit's\nEND\nprintf %s SLOT",
]
QUERIES = ["select SLOT", "select 'SLOT'", "select /* it's */ SLOT -- it's", "select substr('''SLOT', 2)"]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_shell_filter_holds_within_any_quotes(tmp_path, command):
    for cell in CELLS:
        assert printed(filled(tmp_path, "command", command.replace("SLOT", "{{x|shell}}"), cell)) == cell


@pytest.mark.parametrize("query", QUERIES)
def test_the_sql_filter_holds_within_any_quotes(tmp_path, query):
    for cell in CELLS:
        assert selected(filled(tmp_path, "sql", query.replace("SLOT", "{{x|sql}}"), cell)) == cell


@pytest.mark.parametrize(
    ("key", "code", "result"),
    [*(("command", command, printed) for command in COMMANDS), ("sql", "select 'SLOT'", selected)],
)
def test_a_bare_cell_arrives_whole_or_is_refused_with_the_filter(tmp_path, key, code, result):
    refusals = {}
    for cell in CELLS:
        try:
            assert result(filled(tmp_path, key, code.replace("SLOT", "{{x}}"), cell)) == cell
        except InputError as error:
            refusals[cell] = error
    assert refusals
    assert "plain" not in refusals
    for error in refusals.values():
        assert (error.file.name, error.line) == ("rows.jsonl", 1)
        assert ("{{x|shell}}" if key == "command" else "{{x|sql}}") in error.mend


@pytest.mark.parametrize(
    ("key", "text", "cell", "said"),
    [
        ("command", 'grep -F "${{x}}" prices', "5", "the $ before it"),
        ("command", "grep -F ${{x|shell}} prices", "5", "the $ before it"),
        ("command", "cat <<END\n{{x|shell}}\nEND", "$5", "here-document"),
        ("sql", "select 1 -{{x}}", "-1", "the - before it"),
        ("sql", "select {{x}}", "1 or 1", "{{x|sql}}"),
        ("matches", "costs {{x}}", "$5", "{{x|regex}}"),
        ("command", "grep -E {{x|regex}} f", "a+b", "{{x|regex|shell}}"),
        ("command", "echo {{x|shell|number}}", "1", "cannot follow"),
    ],
)
def test_what_would_be_read_as_code_is_refused(tmp_path, key, text, cell, said):
    with pytest.raises(InputError, match=re.escape(said)):
        filled(tmp_path, key, text, cell)


@pytest.mark.parametrize(
    ("key", "text", "cell", "expected"),
    [
        ("command", "{{x}}", "test -f a && test -f b", "test -f a && test -f b"),
        ("command", "pytest {{x|raw}}", "-k 'a or b'", "pytest -k 'a or b'"),
        ("command", 'echo "\\${{x}}"', "5", 'echo "\\$5"'),
        ("command", 'psql -c "select {{x|sql}}"', "it's", "psql -c \"select 'it''s'\""),
        ("command", "grep -E {{x|regex|shell}} f", "a+b", "grep -E 'a\\+b' f"),
        ("sql", "select {{x}}", "-1.5", "select -1.5"),
        ("matches", "{{x}}", "a|b", "a|b"),
        ("matches", "{{x|regex}}", "a|b", "a\\|b"),
        ("matches", "^{{x|optional|regex}}$", "$5", "^\\$5$"),
    ],
)
def test_code_that_is_meant_stays_code(tmp_path, key, text, cell, expected):
    assert filled(tmp_path, key, text, cell) == expected
