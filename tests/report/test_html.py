import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from cleanstage.errors import InputError
from cleanstage.report.html import write_report
from cleanstage.report.pages.charts import plot
from cleanstage.report.pages.page import Chart, Code, HeatMap, Point, Section, Series, Table, Text
from tests.support.commands import cleanstage
from tests.support.results import HOSTILE, paired_run, trials
from tests.support.runs import make_run, record

SCRIPT = "<script>alert(1)</script>"
ODD = f"退款 #1? 100% {SCRIPT}"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a report, and then proves that it logged nothing, loaded nothing and ran no agent's code."""
    context, faults = browser.new_context(offline=True), []

    def open_page(report, place=""):
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(report.as_uri()) or faults.append(request))
        page.goto(report.as_uri() + place)
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    call = {"id": "1", "name": "sql", "arguments": {"query": "update orders", HOSTILE: [HOSTILE]}}
    before, after = (
        {"id": 2**63 - 1, "status": "paid", "n": 7},
        {"id": 2**63 - 1, "status": HOSTILE, "n": "7"},
    )
    odd = record(
        ODD,
        "fail",
        "new",
        stop_reason="timeout",
        transcript=[{"role": "assistant", "calls": [call]}, {"role": "assistant", "content": HOSTILE}],
        checks=[{"name": "order", "passed": False, "detail": HOSTILE}],
        changes=[
            {"path": "postgres/orders/o1", "kind": "changed", "before": before, "after": after},
            {"path": "files/a", "kind": "changed", "before": {"text": "a\nb\n"}, "after": {"text": "a\nc\n"}},
        ],
        logs={"agent": HOSTILE},
    )
    records = [
        *trials("old", {"refund-1": "PP", "refund-2": "PF", "lookup": "PP"}, cost=0.01),
        *trials("new", {"refund-1": "PP", "refund-2": "FF", "lookup": "PP"}, cost=0.03),
        record(ODD, "pass", "old"),
        odd,
    ]
    tasks = {"refund-1": {"tags": ["refund"]}, "refund-2": {"tags": ["refund"]}, ODD: {"tags": [SCRIPT]}}
    make_run(folder / "run", records, tasks=tasks, suite={"name": f"</title>{SCRIPT}"}, isolation="rollback")
    (folder / "run" / "trials" / "new-lookup-2.1.json").write_text("{")
    assert cleanstage("report", folder / "run", "--out", folder / "report.html").returncode == 0
    return folder / "report.html"


def shown(page):
    return page.locator("#grid a").evaluate_all("links => links.map(link => link.hash.slice(7))")


def test_the_answer_comes_first_with_its_warnings(visit, report):
    answer = visit(report).inner_text("#answer")
    for words in (
        "NOT ISOLATED",
        "new-lookup-2.1.json",
        "87.5%",
        "Verdict: not established",
        "Controls",
        SCRIPT,
    ):
        assert words in answer


def test_filters_narrow_the_grid(visit, report):
    page = visit(report)
    assert len(shown(page)) == 14
    page.select_option("[name=show]", "unscored")
    assert shown(page) == ["new-lookup-2"]
    page.select_option("[name=show]", "flaky")
    assert shown(page) == ["old-refund-2-1", "old-refund-2-2"]
    page.select_option("[name=show]", "fail")
    page.select_option("[name=tag]", "refund")
    page.select_option("[name=agent]", "old")
    assert shown(page) == ["old-refund-2-2"]
    page.fill("[name=text]", "lookup")
    assert shown(page) == []
    expect(page.locator("#shown")).to_contain_text("0 of 14 trials")


def test_a_trials_link_opens_it_afresh_and_a_script_in_its_reply_is_text(visit, report):
    link = visit(report).get_by_role("link", name="fail (timeout)").get_attribute("href")
    page = visit(report, link)
    expect(page.locator("#trial-title")).to_contain_text(ODD)
    expect(page.locator(".said")).to_contain_text(SCRIPT)
    assert page.locator("dialog img, dialog script").count() == 0
    text = page.inner_text("dialog")
    for words in ("update orders", "postgres/orders/o1", "paid", str(2**63 - 1), '"7"', "-b\n+c", "\\x1b[2J"):
        assert words in text


def test_the_keyboard_is_enough(visit, report):
    page = visit(report)
    page.focus("[name=agent]")
    for key, title in (
        ("Tab", None),
        ("Enter", "refund-1 · old · repeat 1"),
        ("ArrowRight", "old · repeat 2"),
    ):
        page.keyboard.press(key)
        if title:
            expect(page.locator("#trial-title")).to_contain_text(title)
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator("#grid a").first).to_be_focused()
    expect(page).to_have_url(re.compile(r"\.html#?$"))
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_be_visible()
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()


def test_it_follows_the_theme_and_fits_a_phone(visit, report):
    page = visit(report)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_quality_is_charted_against_cost(visit, report):
    chart = visit(report).locator("figure", has_text="Quality against cost")
    old, new = (point.bounding_box() for point in chart.locator(".point").all())
    assert old["x"] < new["x"]
    assert old["y"] < new["y"]


def test_several_runs_share_a_grid_that_grows_on_request(visit, tmp_path):
    runs = [paired_run(tmp_path / name / "run", {"x": (150, 0, 0, 0)}).only("old") for name in "ab"]
    other = make_run(tmp_path / "other", trials("a", {"elsewhere": "P"}))
    page = visit(write_report([*runs, other], tmp_path / "r.html"))
    assert "Not compared" in page.inner_text("#answer")
    assert len(shown(page)) == 200
    page.click("#more")
    assert len(set(shown(page))) == 301
    page.locator("#grid a").last.click()
    expect(page.locator("dialog")).to_contain_text("a-elsewhere-1")


def test_every_kind_of_block_is_drawn_as_text_and_may_link_to_a_trial(visit, tmp_path, monkeypatch):
    odd = record(ODD)
    blocks = [
        Code(HOSTILE),
        Table([HOSTILE], [[Text("see the trial", trial=odd.id)], [f"`{HOSTILE}`"]]),
        Chart(HOSTILE, HOSTILE, HOSTILE, [Series(HOSTILE, [Point(1, 1), Point(5, 0, 0, 1)], [(5, "cliff")])]),
        HeatMap(HOSTILE, "position", "length", ["0%", HOSTILE], ["1k"], [[0.25, None]]),
    ]
    monkeypatch.setattr("cleanstage.report.contents.further_sections", lambda _: [Section(HOSTILE, blocks)])
    runs = [make_run(tmp_path / name, [odd]) for name in "ab"]
    page = visit(write_report(runs, tmp_path / "r.html"))
    assert page.locator(".heat tbody td").all_inner_texts() == ["25%", "n/a"] * 2
    expect(page.locator("svg").first).to_contain_text("cliff")
    page.get_by_text("see the trial").last.click()
    expect(page.locator("#trial-title")).to_contain_text(f"{ODD} · b:a")


def test_a_run_of_a_newer_format_says_so_and_leaves_the_old_report(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": 99}')
    old = "<!doctype html><title>old · cleanstage</title>"
    (out := tmp_path / "r.html").write_text(old, "utf-8")
    with pytest.raises(InputError, match="newer format"):
        write_report(tmp_path, out)
    assert out.read_text("utf-8") == old


@pytest.mark.parametrize("xs", [[], [0], [3], [1, 2], [1, 30], [1e-7, 3e-7], [-5, 2000.5]])
@pytest.mark.parametrize("lines", [True, False])
def test_every_point_lies_within_its_axes(xs, lines):
    axes = plot(Chart("", "", "", [Series("a", [Point(x, -x) for x in xs])], lines=lines, percent=False))
    assert 2 <= len(axes.x.ticks) <= 8
    assert all(axes.x.start <= axes.x.at(x) <= axes.x.end for x in xs)
    assert all(axes.y.end <= axes.y.at(-x) <= axes.y.start for x in xs)
