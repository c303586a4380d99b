import errno

import pytest

from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.runs.merge import merge
from tests.support.runs import make_run, record


def shard(root, index, name=None, count=3, **manifest):
    records = [record(f"t{n}", agent=agent) for n in range(index - 1, 7, 3) for agent in "ab"]
    if index == 2:
        records += [record("t1", "env_error"), record("t1", "fail", attempt=2)]
    return make_run(
        root / (name or f"s{index}"), records, shard={"index": index, "count": count}, **manifest
    ).dir


def test_merging_restores_the_order_and_keeps_every_attempt(tmp_path):
    run = merge([shard(tmp_path, index) for index in (3, 1, 2)], tmp_path / "all")
    assert [(r.task, r.agent) for r in run.trials] == [(f"t{n}", agent) for n in range(7) for agent in "ab"]
    assert [each.status for each in run.attempts(run.trials[2])] == ["env_error", "fail"]
    assert run.manifest.shard is None


def test_one_shard_without_controls_marks_the_whole(tmp_path):
    shards = [shard(tmp_path, 1), shard(tmp_path, 2), shard(tmp_path, 3, controls="skipped")]
    assert "CONTROLS SKIPPED" in merge(shards, tmp_path / "all").manifest.marks[0]


def test_a_missing_or_doubled_shard_is_named(tmp_path):
    first, last = shard(tmp_path, 1), shard(tmp_path, 3)
    with pytest.raises(InputError, match="missing shard: 2/3"):
        merge([first, last], tmp_path / "all")
    with pytest.raises(InputError, match="shard 1/3 is given twice"):
        merge([first, first, last], tmp_path / "all")
    with pytest.raises(InputError, match="is no shard"):
        merge([first, make_run(tmp_path / "whole", [record("t1")]).dir], tmp_path / "all")
    assert not (tmp_path / "all").exists()


@pytest.mark.parametrize(
    ("difference", "named"),
    [
        ({"count": 4}, "the number of shards"),
        ({"repeats": 2}, "--repeats"),
        ({"suite": {"name": "shop", "digest": "other"}}, "the suite's tasks, checks or seeds"),
        ({"agents": {"a": {"settings": {"temperature": 1}}}}, "`temperature` of the agent a"),
        ({"isolation": "shared"}, "--isolation"),
    ],
)
def test_a_foreign_shard_is_named_wherever_it_stands(tmp_path, difference, named):
    shards = [shard(tmp_path, 1, "stranger", **difference), shard(tmp_path, 2), shard(tmp_path, 3)]
    with pytest.raises(InputError, match=named) as caught:
        merge(shards, tmp_path / "all")
    assert caught.value.file.name == "stranger"


def test_shards_whose_seed_baked_differently_are_warned_of(tmp_path):
    shards = [
        shard(tmp_path, index, worlds={"s": {"image": "i", "image_id": mark, "fingerprint": mark}})
        for index, mark in enumerate("aab", 1)
    ]
    [warning] = merge(shards, tmp_path / "all").warnings
    assert "bakes differently each time" in warning


def test_a_merge_that_fills_the_disk_leaves_no_run_and_can_be_done_again(tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    shards = [shard(tmp_path, index) for index in (1, 2, 3)]
    with monkeypatch.context() as patch:
        patch.setattr("cleanstage.runs.writer.Writer.begin", no_room)
        with pytest.raises(EnvironmentFailure, match="Make room"):
            merge(shards, tmp_path / "all")
    assert not list((tmp_path / "all").rglob("*.json"))
    assert merge(shards, tmp_path / "all").counts["planned"] == 14
