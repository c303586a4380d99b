"""Printed text is no command to a CI runner, and every ending has its JSON document."""

import csv
import json
import re
import subprocess
import sys

import pytest
import typer

from cleanstage.cli import build_app
from cleanstage.report.csv import _cell
from tests.support.commands import cleanstage, cleanstage_json
from tests.support.results import trials
from tests.support.runs import make_run

COMMANDS = "a\n  ::stop-commands::x\r::error::y ##[group]z ##vso[task.complete] ##teamcity[message]\n"
OBEYED = re.compile(r"^\s*::|##(vso|teamcity)?\[", re.MULTILINE)


def python(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("pieces", ["[sys.argv[1]]", "sys.argv[1]"], ids=["whole", "a character at a time"])
def test_a_command_is_broken_and_stays_readable(pieces):
    done = python(
        "import sys\nfrom cleanstage.cli.output.terminal import guard_streams\nguard_streams()\n"
        f"for piece in {pieces}: sys.stdout.write(piece); sys.stderr.write(piece)",
        COMMANDS + "std::vector ## Title [1]",
    )
    for log in (done.stdout, done.stderr):
        assert not OBEYED.search(log)
        assert log.replace("\\", "").startswith(COMMANDS.replace("\r", "\n"))
        assert log.endswith("\nstd::vector ## Title [1]")


def test_an_error_that_quotes_a_command_is_safe_and_its_json_is_exact(tmp_path):
    path = tmp_path / (COMMANDS + "\x9b\u202e")
    done = cleanstage("validate", path, "--json")
    assert not OBEYED.search(done.stdout + done.stderr)
    assert not {"\x9b", "\u202e"} & set(done.stdout + done.stderr)
    assert json.loads(done.stdout)["error"]["file"] == str(path)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("a;=1+1", "a;'=1+1"),
        ("a\n@SUM(A1)\t+cmd|x", "a\n'@SUM(A1)\t'+cmd|x"),
        ("Done:\n- one (of two)\n-5; x = 1", "Done:\n- one (of two)\n-5; x = 1"),
    ],
)
def test_no_formula_starts_where_a_spreadsheet_may_split_a_cell(text, cell):
    assert _cell(text) == cell


def test_a_bug_keeps_its_traceback_and_is_not_taken_for_a_failed_gate():
    done = python(
        "from cleanstage import cli\nfrom cleanstage.api import validate\n"
        "validate.validate = lambda *_: 1 / 0\ncli.main()",
        *("validate", ".", "--json"),
    )
    assert (done.returncode, "Traceback" in done.stderr) == (3, True)
    assert json.loads(done.stdout)["error"]["cause"].startswith("a bug in cleanstage: ZeroDivisionError")


def test_every_command_but_the_shell_takes_json():
    pending, without = [typer.main.get_command(build_app())], []
    while pending:
        command = pending.pop()
        if hasattr(command, "commands"):
            pending += command.commands.values()
        elif not any("--json" in parameter.opts for parameter in command.params):
            without.append(command.name)
    assert without == ["shell"]


@pytest.mark.parametrize(
    "words", [["nosuch"], ["import"], ["export"], ["shell", "."], ["run", ".", "-j", "x"]]
)
def test_a_usage_error_has_a_document(words):
    assert cleanstage_json(*words, code=2)["error"]["cause"]


def test_the_commands_that_write_files_say_which(tmp_path):
    run = make_run(tmp_path / "run", trials("a", {"t": "PF"})).dir
    exported = cleanstage_json("export", run, "--out", tmp_path / "t.csv")
    with open(exported["out"], encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == exported["trials"] == 2
    page = tmp_path / "r.html"
    assert cleanstage_json("report", run, "--out", page) == {"ok": True, "out": str(page)}
    assert str(tmp_path / "new/suite.yaml") in cleanstage_json("init", tmp_path / "new")["files"]
