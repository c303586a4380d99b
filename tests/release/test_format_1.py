"""What users stored in format 1 opens whole. The files under fixtures/format-1 are never edited."""

import json
import shutil
from datetime import datetime

import pytest

import cleanstage
from tests.support.commands import ROOT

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


def test_a_run_of_format_1_is_reported(tmp_path):
    cleanstage.write_report([STORED / "run"], tmp_path / "report.html")
    assert "sloppy" in text_of(tmp_path / "report.html")


def outcomes(run):
    return {
        record.id: (record.status, [check.passed for check in record.checks], record.changes)
        for record in run.trials
    }


@pytest.mark.docker
def test_a_run_of_format_1_replays_to_the_same_verdicts_and_changes(tmp_path):
    stored = cleanstage.open_run(STORED / "run")
    replayed = cleanstage.replay(stored, suite=STORED / "suite", out=tmp_path / "replay")
    assert outcomes(replayed) == outcomes(stored)
    assert [warning for record in replayed.trials for warning in record.warnings] == []


@pytest.mark.docker
def test_a_run_of_format_1_is_a_baseline_for_a_run_of_today(tmp_path):
    suite = shutil.copytree(STORED / "suite", tmp_path / "suite")
    today = cleanstage.run(suite, ["reference", "sloppy"], out=tmp_path / "today").dir
    baseline = f"{STORED / 'run'}:reference"

    same = cleanstage.compare(baseline, f"{today}:reference")
    assert (same.regressed, same.improved, same.left_out, same.unpaired) == ([], [], {}, [])
    worse = cleanstage.compare(baseline, f"{today}:sloppy")
    assert sorted(move.task for move in worse.regressed) == ["refund", "talk"]

    # The comparisons above passed on the digests, which one word of a task moves.
    file = suite / "suite.yaml"
    file.write_text(text_of(file).replace("Greet me formally.", "Greet me warmly."), encoding="utf-8")
    edited = cleanstage.run(suite, "reference", out=tmp_path / "edited")
    with pytest.raises(cleanstage.CleanstageError, match="talk"):
        cleanstage.compare(baseline, edited)
