"""Stored runs are compared by their digests, which hash the names and defaults of the suite's fields.

If a test here fails, `compare` would refuse every baseline that users have stored. Mend the code: the files
under fixtures/format-1 are never edited.
"""

import json

import pytest

import cleanstage
from cleanstage.runs.identity.provenance import describe
from tests.support.commands import ROOT

STORED = ROOT / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def stored():
    return json.loads((STORED / "run" / "manifest.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def today():
    suite = cleanstage.load(STORED / "suite")
    return describe(suite, suite.tasks, suite.agents).model_dump()


@pytest.mark.parametrize("task", ["refund", "talk"])
def test_a_task_keeps_its_digests(stored, today, task):
    assert today["tasks"][task]["digests"] == stored["tasks"][task]["digests"]


@pytest.mark.parametrize("key", ["digest", "tools_digest"])
def test_the_suite_keeps_its_digests(stored, today, key):
    assert today["suite"][key] == stored["suite"][key]


def test_an_agent_keeps_its_digest(stored, today):
    assert today["agents"]["sloppy"]["settings"] == stored["agents"]["sloppy"]["settings"]
