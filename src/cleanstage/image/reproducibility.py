"""Whether a seed comes out the same in every bake. One that reads the clock, or draws lots, does not."""

import contextlib
import json
from collections.abc import Collection
from pathlib import Path

from cleanstage import settings
from cleanstage.container.container import Container
from cleanstage.container.engine import docker_errors
from cleanstage.container.images import Progress, silent
from cleanstage.container.janitor import janitor
from cleanstage.image.bake import Baked, Oven, differing_records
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
        with oven.migrated(world) as second:
            if oven.seed(second, world)["fingerprint"] != baked.fingerprint:
                owner = f"compare-{second.id[:12]}"
                with janitor(owner), Container(baked.id, owner, resources=None) as first:
                    paths = differing_records(first, second)[:_NAMED]
    answer.write_text(json.dumps(paths))
    return paths
