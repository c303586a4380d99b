"""What the manual shows is what the product does."""

import re
import shlex

import pytest
import typer

from cleanstage.cli import build_app
from cleanstage.suite.loading.load import load
from tests.support.commands import EXAMPLES, ROOT, cleanstage, write_files

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def command_lines(page):
    blocks = re.findall(r"^```(?:sh|bash|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [line.removeprefix("$ ") for line in lines if re.match(r"(\$ )?cleanstage ", line)]


@each_page
def test_every_command_and_flag_that_a_page_shows_exists(page):
    app = typer.main.get_command(build_app())
    for line in command_lines(page):
        command, words = app, shlex.split(re.split(r" [|>&$]", line)[0], comments=True)[1:]
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {
            "--help",
            *(name for option in command.params for name in option.opts + option.secondary_opts),
        }
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= known, line


@each_page
def test_every_link_leads_to_a_page_and_a_heading(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_every_table_that_a_recipe_names_is_in_the_file_that_it_names():
    recipes = " ".join((ROOT / "CONTRIBUTING.md").read_text().split())
    named = re.findall(r"`(\w+)` in `([\w/]+\.py)`", recipes)
    assert named
    for name, file in named:
        source = ROOT / file if file.startswith("tests/") else ROOT / "src" / "cleanstage" / file
        assert re.search(rf"^(def |class )?{name}\b", source.read_text(), re.MULTILINE), f"{name} in {file}"


@pytest.mark.parametrize("file", sorted(EXAMPLES.rglob("suite.yaml")), ids=lambda file: file.parent.name)
def test_every_example_loads(file):
    assert load(file).tasks


def test_the_tutorials_workflow_holds_only_commands_that_the_tutorial_runs():
    steps = re.findall(r"- run: (cleanstage .*)", TUTORIAL.read_text())
    assert steps
    assert set(steps) <= set(command_lines(TUTORIAL))


@pytest.mark.docker
def test_the_tutorial_runs_as_written(tmp_path):
    files = re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)^```", TUTORIAL.read_text(), re.MULTILINE | re.DOTALL)
    write_files(tmp_path, dict(files))
    printed = {}
    for line in command_lines(TUTORIAL):
        words = shlex.split(line, comments=True)[1:]
        done = cleanstage(*words, cwd=tmp_path)
        assert done.returncode == line.endswith("# exits 1"), line + done.stdout + done.stderr
        printed[words[0]] = done.stdout
    assert "Tide Tables" in printed["shell"]
    assert "postgres/loans/3" in printed["show"]
    assert "not established" in printed["compare"].lower()
    assert "6 passed" in printed["run"]
    assert (tmp_path / "results.xml").exists()
