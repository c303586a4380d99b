import csv
import json
from xml.etree import ElementTree

import pandas
import pytest
from markdown_it import MarkdownIt

from cleanstage.cli.output.pages import print_page
from cleanstage.cli.reading.trials import trial_line
from cleanstage.cli.running.outcome import conclude, watch
from cleanstage.errors import InputError
from cleanstage.messages import Message
from cleanstage.report.csv import write_csv
from cleanstage.report.markdown import markdown
from cleanstage.report.pages.comparison import comparison_page
from cleanstage.report.pages.figures import percent
from cleanstage.report.pages.page import Code, Page, Section, Table, Text
from cleanstage.report.pages.run import run_page
from cleanstage.report.transcripts import write_transcripts
from cleanstage.results.compare import compare
from cleanstage.results.rows import rows
from cleanstage.results.summary import summarise
from tests.support.commands import cleanstage
from tests.support.results import HOSTILE, trials
from tests.support.runs import make_run, record

MARKUP = "| a |\n# b [link](http://example.com) ![i](x) `c` **d** _e_ ~~f~~ &amp; <b> \\| [red]g[/red] ```"


@pytest.fixture
def run(tmp_path):
    records = [
        record("t1", transcript=[Message(role="assistant", content="=1+1")]),
        record("t2", "fail", detail=HOSTILE + MARKUP, stop_reason="agent_error"),
        record("t3", "env_error", detail="退款 failed"),
    ]
    return make_run(tmp_path / "run", records, isolation="shared", gate={"must_pass": "t2"})


def test_junit_keeps_failures_and_errors_apart_and_is_marked(run, tmp_path):
    conclude(summarise(run), json=False, junit=tmp_path / "junit.xml")
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    outcomes = {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}
    assert outcomes == {"t1": [], "t2": ["failure"], "t3": ["error"], "a: must_pass t2": ["failure"]}
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert "<script>alert(1)</script>" in root.find(".//failure").text
    assert "NOT ISOLATED" in root.find(".//property").get("value")


def test_an_agents_text_stays_text_in_the_terminal(run, capsys):
    conclude(summarise(run), json=True)
    out, err = capsys.readouterr()
    assert json.loads(out)["counts"]["planned"] == 3
    assert "\x1b" not in out + err
    assert all(words in err for words in ("\\x1b[2J", "[red]g[/red]", "NOT ISOLATED"))


def test_the_jobs_summary_is_added_to(run, tmp_path, monkeypatch):
    (step := tmp_path / "step.md").write_text("Earlier.\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step))
    conclude(summarise(run), json=False, markdown=tmp_path / "own.md")
    assert step.read_text() == "Earlier.\n" + (tmp_path / "own.md").read_text().partition("<!-- written")[0]
    assert "NOT ISOLATED" in step.read_text()


@pytest.mark.parametrize("text", [MARKUP, HOSTILE, "- item", "12. item", "---", "> quote", "    code", "a\\"])
def test_an_agents_text_stays_text_in_markdown(text):
    def rendered(text):
        page = Page(text, [Text(text)], [Section(text, [Table([text, "b"], [[text, "b"]]), Code(text)])])
        tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown(page))
        return [(token.type, [child.type for child in token.children or ()]) for token in tokens]

    assert rendered(text) == rendered("plain")


def test_markdown_pings_nobody_and_links_nowhere():
    text = markdown(Page("t", [Text("@team #12 https://example.com www.example.com")]))
    assert not any(linked in text for linked in ("@team", "#12", "://", "www."))


def test_markdown_fits_in_a_comment():
    sections = [Section("s", [Table(["a"], [["x" * 900]] * 60)])] * 5
    text = markdown(Page("t", [Text("The answer.")], sections))
    assert len(text) < 65_536
    assert all(words in text for words in ("The answer.", "And 10 more", "Cut short"))


def test_csv_cells_are_no_formulas(run, tmp_path):
    assert cleanstage("export", run.dir, "--format", "csv", "--out", tmp_path / "t.csv").returncode == 0
    with open(tmp_path / "t.csv", encoding="utf-8-sig", newline="") as file:
        found = list(csv.DictReader(file))
    assert found[0]["reply"] == "'=1+1"
    assert [(row["passed"], row["status"]) for row in found] == [
        ("1", "pass"),
        ("0", "fail"),
        ("", "env_error"),
    ]
    assert list(pandas.read_csv(tmp_path / "t.csv").reason)[2] == "退款 failed"


def test_records_load_into_pandas_in_one_line(tmp_path):
    make_run(tmp_path, trials("a", {"t1": "PF", "t2": "PE"}, cost=0.5, detail=HOSTILE))
    frame = pandas.DataFrame(rows(tmp_path))
    assert frame.groupby("task").passed.mean().to_dict() == {"t1": 0.5, "t2": 1}
    assert frame.cost.sum() == 2


def test_atif_is_a_file_for_each_transcript(run, tmp_path):
    assert cleanstage("export", run.dir, "--format", "atif", "--out", tmp_path / "atif").returncode == 0
    (file,) = (tmp_path / "atif").glob("*.json")
    assert json.loads(file.read_text())["steps"][0]["message"] == "=1+1"


@pytest.mark.parametrize(
    "target", [".", "run/manifest.json", "run/trials/a-t1-1.1.json", "run/manifest.json/x"]
)
def test_an_output_that_cannot_be_written_or_would_destroy_the_run_is_bad_input(run, tmp_path, target):
    with pytest.raises(InputError):
        write_csv(run, tmp_path / target)
    assert rows(run.dir)[0]["status"] == "pass"


def test_rounding_never_makes_a_perfect_score():
    assert [percent(value) for value in (0.99996, 1, 0.00001, 0, None)] == [
        "99.9%",
        "100%",
        "0.1%",
        "0%",
        "n/a",
    ]


def test_a_column_too_wide_for_the_terminal_goes_below_its_row_unbroken(capsys):
    wide = "word " * 40
    print_page(Page("t", [], [Section("s", [Table(["Trial", "Why"], [["退款", wide], ["abcde", "a\nb"]])])]))
    assert capsys.readouterr().out.splitlines()[3:9] == [
        "Trial",
        "退款",
        f"    {wide}",
        "abcde",
        "    a",
        "    b",
    ]


@pytest.mark.parametrize("target", ["", "file/junit.xml"])
def test_an_output_that_cannot_be_written_is_refused_before_the_run(tmp_path, target):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        watch(lambda _: pytest.fail("the run began"), json=True, junit=tmp_path / target)


def test_exported_transcripts_are_marked(run, tmp_path):
    [path] = write_transcripts(run, tmp_path / "transcripts")
    assert "NOT ISOLATED" in json.loads(path.read_text())["marks"][0]


def test_runs_with_unlike_repeats_are_set_side_by_side_at_a_k_that_both_have(tmp_path):
    old, new = (make_run(tmp_path / str(n), trials("a", {"t": "F" + "P" * (n - 1)})) for n in (15, 20))
    page = comparison_page(compare(old, new))
    table = next(section for section in page.sections if section.title == "Stability and cost").blocks[0]
    column = table.head.index("pass^10")
    assert [row[column].interval.estimate for row in table.rows] == pytest.approx([5 / 15, 10 / 20])


def test_a_crash_is_told_by_its_cause_and_a_stray_change_by_its_path(tmp_path):
    crash = "the agent exited with 1:\nTraceback:\n  File main.py\nModuleNotFoundError: psycopg"
    stray = {"name": "may_change", "passed": False, "detail": "1 change outside may_change:\nfiles/a: added"}
    crashed = record("t", "fail", stop_reason="agent_error", detail=crash, checks=[stray])
    gist = "the agent exited with 1: ModuleNotFoundError: psycopg"
    assert trial_line(crashed).plain.endswith(f"[agent_error] {gist}")
    run = make_run(tmp_path, [crashed])
    [[_, _, why]] = run_page(summarise(run)).sections[0].blocks[0].rows
    assert why == f"{gist}\nmay_change: 1 change outside may_change: files/a: added …"
    assert rows(run)[0]["reason"].endswith(crash)


@pytest.mark.parametrize(("gate", "told"), [({"must_pass": ["t"]}, True), ({"margin": 0.1}, False)])
def test_a_loss_that_is_not_established_is_said_to_fail_nothing(tmp_path, gate, told):
    run = make_run(tmp_path, trials("old", {"t": "P"}) + trials("new", {"t": "F"}), gate=gate)
    assert any("only an established" in line.text for line in comparison_page(compare(run)).headline) == told
