"""Whether a seed comes out the same in every bake. One that reads the clock, or draws lots, does not."""

import contextlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cleanstage import settings
from cleanstage.sandbox.bake import Baked, Oven
from cleanstage.sandbox.container import Container
from cleanstage.sandbox.daemon import docker_errors
from cleanstage.sandbox.images import Progress, silent
from cleanstage.sandbox.janitor import janitor
from cleanstage.suite.world import World

_NAMED = 20


def unsteady(world: World, baked: Baked, hide: Collection[Path], progress: Progress) -> list[str]:
    """The first records that differ in a second bake, which makes no image. The answer is kept."""
    answer = settings.cache_dir("probes") / f"unsteady-{baked.id.replace(':', '-')}"
    with contextlib.suppress(OSError, ValueError):
        return list(json.loads(answer.read_text()))
    progress("Baking it again, to see that it comes out the same")
    paths: list[str] = []
    with docker_errors("bake a world"):
        oven = Oven(world, hide, silent)
        with oven.migrated() as second:
            if oven.seed(second)["fingerprint"] != baked.fingerprint:
                owner = f"compare-{second.id[:12]}"
                with janitor(owner), Container(baked.id, owner, resources=None) as first:
                    paths = _differing(first, second)
    answer.write_text(json.dumps(paths))
    return paths


def _differing(first: Container, second: Container) -> list[str]:
    def mark(record: Any) -> int:
        return hash(json.dumps(record, default=str))

    marks = {path: mark(record) for path, record in first.rows("diff.seed")}
    paths = [path for path, record in second.rows("diff.seed") if marks.pop(path, None) != mark(record)]
    return [*paths, *marks][:_NAMED]
