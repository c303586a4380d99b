"""An output replaces only an earlier output of its kind, and never gets into a world."""

import shutil
import subprocess

import pytest

from cleanstage.container.transfer import save
from cleanstage.errors import InputError
from cleanstage.files.content import walk
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.interop.atif import export_atif
from cleanstage.messages import Message
from cleanstage.report.csv import write_csv
from cleanstage.report.html import write_report
from cleanstage.report.junit import write_junit
from cleanstage.report.markdown import markdown, write_markdown
from cleanstage.report.output import check_outputs
from cleanstage.report.pages.run import run_cases, run_page
from cleanstage.report.transcripts import write_transcripts
from cleanstage.results.summary import summarise
from cleanstage.runs.folder import MARK, open_run
from tests.support.commands import cleanstage
from tests.support.runs import make_run, record

WRITERS = {
    "csv": write_csv,
    "report": write_report,
    "junit": lambda run, path: write_junit(path, "s", run_cases(summarise(run))),
    "markdown": lambda run, path: write_markdown(run_page(summarise(run)), path),
}
FOLDER_WRITERS = [write_transcripts, lambda run, out: export_atif(run.trials, out, "id")]


@pytest.fixture
def run(tmp_path):
    said = [Message(role="user", content="Add.", turn=1), Message(role="assistant", content="8", turn=1)]
    make_run(tmp_path / "run", [record("t", "fail", agent, transcript=said) for agent in "ab"])
    return open_run(tmp_path / "run")


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_is_replaced_only_by_its_own_kind(run, tmp_path, kind):
    path = tmp_path / "out"
    path.touch()
    WRITERS[kind](run, path)
    first = path.read_bytes()
    WRITERS[kind](run, path)
    for other in WRITERS.keys() - {kind}:
        with pytest.raises(InputError, match="is not written over"):
            WRITERS[other](run, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    "text",
    [
        "id,task\n1,a\n",
        "## Notes\n\n1 trial: 1 passed, 0 failed, 0 unscored.\n",
        "<!doctype html><title>Shop</title>",
    ],
)
def test_a_users_file_is_kept_also_behind_a_link(run, tmp_path, kind, text):
    (tmp_path / "mine").write_text(text)
    (tmp_path / "link").symlink_to("mine")
    with pytest.raises(InputError, match="is not written over"):
        WRITERS[kind](run, tmp_path / "link")
    assert (tmp_path / "mine").read_text() == text


@pytest.mark.parametrize("write", FOLDER_WRITERS)
def test_an_export_to_a_folder_replaces_only_its_own_files(run, tmp_path, write):
    write(run, tmp_path / "out")
    written = write(run, tmp_path / "out")
    written[0].write_text("{}")
    with pytest.raises(InputError, match="is not written over"):
        write(run, tmp_path / "out")


def test_saved_images_replace_no_other_file(tmp_path):
    (tmp_path / "seed.sql").write_text("select 1;")
    with pytest.raises(InputError, match="is not written over"):
        save([], tmp_path / "seed.sql")


def test_a_summary_without_the_closing_comment_is_replaced(run, tmp_path):
    (tmp_path / "old.md").write_text(markdown(run_page(summarise(run))))
    WRITERS["markdown"](run, tmp_path / "old.md")
    assert (tmp_path / "old.md").read_text().endswith("-->\n")


def test_two_outputs_cannot_share_a_file(tmp_path):
    with pytest.raises(InputError, match="the same file"):
        check_outputs(tmp_path / "a", tmp_path / "a")


def test_no_output_enters_a_seed_under_any_name(run, tmp_path):
    seed = tmp_path / "seed"
    for kind, write in WRITERS.items():
        write(run, seed / kind)
    for write in FOLDER_WRITERS:
        write(run, seed)
    commands = [("show", run.dir), ("show", run.dir, "a/t"), ("compare", run.dir)]
    for number, command in enumerate([*commands, *((*each, "--json") for each in commands)]):
        printed = cleanstage(*command).stdout
        assert printed
        (seed / f"printed-{number}").write_text(printed)
    shutil.copy(next(run.dir.glob("trials/*.json")), seed / "copied")
    (seed / "notes.txt").write_text("Count the orders.")
    assert list(dict(walk(seed, private_paths=PrivatePaths([])))) == ["notes.txt"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_ignores_a_run(run, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / MARK).touch()
    make_run(tmp_path / "runs" / "second", [record("t")])
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    status = subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True, check=True)
    assert status.stdout == b""
