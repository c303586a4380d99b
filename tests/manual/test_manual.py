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
APP = typer.main.get_command(build_app())
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def command_lines(page):
    blocks = re.findall(r"^```(?:sh|bash|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [line.removeprefix("$ ") for line in lines if re.match(r"(\$ )?cleanstage ", line)]


def quoted_commands(page):
    """Those in the prose, which may leave out arguments and have placeholders for values."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    return re.findall(r"`(cleanstage [a-z][^`]*)`", prose)


def refusal(line, *, whole=True):
    """What the command line's own parser has against a line, or None. Nothing is run."""
    # A synopsis puts options in brackets, with their choices.
    line = re.sub(r"\[(--\S+ [^]|]+)[^]]*\]", r"\1", line)
    command, words = APP, shlex.split(re.split(r" [|>&$]", line)[0], comments=True)[1:]
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return f"No such command: {words[0]}"
        command = command.commands[words.pop(0)]
    if not whole:
        known = {flag for option in command.params for flag in option.opts + option.secondary_opts}
        unknown = [word for word in words if word.startswith("-") and word not in {*known, "--help"}]
        return f"No such option: {unknown[0]}" if unknown else None
    try:
        command.make_context("cleanstage", words)
    except typer.Exit:  # --help and --version
        return None
    except Exception as error:
        return error.format_message()
    return None


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("cleanstage rerun suite", "rerun"),
        ("cleanstage generate poems", "poems"),
        ("cleanstage run suite --agents a", "--agents"),
        ("cleanstage run suite -z", "-z"),
        ("cleanstage run suite --repeats many", "--repeats"),
        ("cleanstage run suite --isolation none", "none"),
        ("cleanstage run suite --out", "--out"),
        ("cleanstage run one two", "two"),
        ("cleanstage show", "Missing"),
    ],
)
def test_a_wrong_command_line_would_be_refused(line, said):
    assert said in refusal(line)


def test_the_parser_accepts_every_command_line_of_the_manual():
    lines = {line: page.name for page in PAGES for line in command_lines(page)}
    assert len(lines) > 40
    assert [(page, line, refusal(line)) for line, page in lines.items() if refusal(line)] == []


def test_every_command_and_flag_that_the_prose_quotes_exists():
    assert "--agents" in refusal("cleanstage run --agents A", whole=False)
    lines = {line: page.name for page in PAGES for line in quoted_commands(page)}
    assert len(lines) > 10
    assert [(page, line) for line, page in lines.items() if refusal(line, whole=False)] == []


def test_every_flag_in_a_table_of_options_belongs_to_a_command():
    tables = "".join(page.read_text() for page in PAGES)
    cells = re.findall(r"^\| (`--.*?) \| ", tables, re.MULTILINE)
    shown = set(re.findall(r"`(--[a-z-]+)", " ".join(cells)))
    groups = [APP, *(command for command in APP.commands.values() if hasattr(command, "commands"))]
    options = [option for group in groups for command in group.commands.values() for option in command.params]
    assert len(shown) > 20
    assert shown - {flag for option in options for flag in option.opts + option.secondary_opts} == set()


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
