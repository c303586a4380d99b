import re

import pytest

from cleanstage.cli.setup.demo import show
from cleanstage.demo.story import demo
from tests.support.commands import ROOT

pytestmark = pytest.mark.docker


@pytest.fixture(scope="module")
def story():
    return demo()


def test_the_no_op_passes_on_shared_state_and_fails_in_its_own_container(story):
    noops = [scene.trials[1] for scene in story.scenes]
    assert [(trial.before.order, trial.before.receipt, trial.status) for trial in noops] == [
        ("refunded", True, "pass"),
        ("refunded", True, "invalid_start"),
        ("paid", True, "invalid_start"),
        ("paid", False, "fail"),
    ]
    containers = [len({trial.container for trial in scene.trials}) for scene in story.scenes]
    assert containers == [1, 1, 1, 2]
    assert story.ok


def test_the_story_fits_one_screen(story, capsys):
    show(story)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert "not a model's success rate" in lines[-2]


def test_the_readme_shows_what_the_demo_prints(story, capsys):
    show(story)
    block = (ROOT / "README.md").read_text().split("```text\n")[1].partition("```")[0]
    shown, printed = (re.sub(r"\b[0-9a-f]{8}\b", "ID", text) for text in (block, capsys.readouterr().out))
    assert "UNEARNED" in shown
    assert shown in printed


def test_a_changed_seed_is_told_and_fails_the_demo(story, capsys):
    spoilt = story.model_copy(update={"last_start": "other"})
    show(spoilt)
    assert "The seed CHANGED" in capsys.readouterr().out
    assert not spoilt.ok
