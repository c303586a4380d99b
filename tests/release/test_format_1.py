"""What users stored in format 1 opens whole. The files under fixtures/format-1 are never edited."""

import json
from datetime import datetime

import cleanstage
from tests.support.commands import ROOT, cleanstage_json

STORED = ROOT / "fixtures" / "format-1"


def kept(stored, read):
    """Whether all that was stored is in what was read."""
    if isinstance(stored, dict):
        return all(key in read and kept(value, read[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(kept, stored, read))
    return stored == (read.isoformat() if isinstance(read, datetime) else read)


def test_a_suite_of_format_1_loads():
    suite = cleanstage.load(STORED / "suite")
    refund, talk = suite.tasks
    assert (suite.format, suite.gate.must_pass, list(suite.agents)) == (1, ["refund"], ["sloppy"])
    assert (refund.checks[0].equals, refund.may_change) == ("refunded", ["postgres/orders/o1"])
    assert talk.turns[1].rules[0].replaces == "formal"


def test_a_run_of_format_1_opens_with_every_field():
    run = cleanstage.open_run(STORED / "run")
    assert (run.counts["pass"], run.counts["fail"], run.warnings) == (2, 2, [])
    assert kept(json.loads((run.dir / "manifest.json").read_text()), run.manifest.model_dump())
    stored = {
        record["id"]: record for record in map(json.loads, map(text_of, (run.dir / "trials").rglob("*.json")))
    }
    assert len(stored) == 4
    for record in run.trials:
        assert kept(stored[record.id], record.model_dump()), record.id


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_a_run_of_format_1_can_be_compared_and_reported(tmp_path):
    run = STORED / "run"
    compared = cleanstage_json("compare", f"{run}:reference", f"{run}:sloppy")
    assert sorted(compared["regressed"]) == ["refund", "talk"]
    cleanstage.write_report([run], tmp_path / "report.html")
    assert "sloppy" in text_of(tmp_path / "report.html")
