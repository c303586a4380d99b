"""Whether a seed comes out the same in every bake. One that reads the clock, or draws lots, does not."""

import contextlib
import json

from cleanstage import settings
from cleanstage.container.container import Container
from cleanstage.container.engine import docker_errors
from cleanstage.container.janitor import janitor
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.source_lines import SourceLines
from cleanstage.image.bake import Baked
from cleanstage.image.world_builder import WorldBuilder, differing_records
from cleanstage.suite.world import World
from cleanstage.watcher import SILENT, Watcher

_NAMED = 20


def unsteady(
    world: World, baked: Baked, private_paths: PrivatePaths, lines: SourceLines, watcher: Watcher
) -> list[str]:
    """The first records that differ in a second bake, which makes no image. The answer is kept."""
    answer = settings.cache_dir("probes") / f"unsteady-{baked.id.replace(':', '-')}"
    with contextlib.suppress(OSError, ValueError):
        return list(json.loads(answer.read_text()))
    watcher.doing("Baking it again, to see that it comes out the same")
    paths: list[str] = []
    with docker_errors("bake a world"):
        builder = WorldBuilder.of(world, private_paths, lines, SILENT)
        with builder.migrated() as second:
            if builder.seed(second).fingerprint != baked.fingerprint:
                owner = f"compare-{second.id[:12]}"
                with janitor(owner), Container(baked.id, owner, resources=None) as first:
                    paths = differing_records(first, second)[:_NAMED]
    answer.write_text(json.dumps(paths))
    return paths
