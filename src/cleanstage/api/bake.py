"""Bakes all of a suite's worlds ahead of a run, and carries them between machines."""

import os
import platform
from pathlib import Path

from pydantic import Field

from cleanstage.container import transfer
from cleanstage.files import digests
from cleanstage.files.fields import Frozen
from cleanstage.image import bake as world_bake
from cleanstage.image import migration, reproducibility
from cleanstage.image.base import base_image, runtime
from cleanstage.image.blame import blamed
from cleanstage.image.custom import resolve
from cleanstage.image.packages.install import PackageList, with_packages
from cleanstage.image.packages.requirements import site_of
from cleanstage.suite.loading.load import load as load_suite
from cleanstage.suite.model import Suite
from cleanstage.suite.world import World
from cleanstage.watcher import SILENT, Watcher


class BakedWorld(Frozen):
    tasks: list[str]
    image: str
    id: str
    fingerprint: str
    cached: bool
    unsteady: list[str] = Field(default_factory=list)
    """Some of the records that came out differently in a second bake."""


class Bakes(Frozen):
    key: str
    worlds: list[BakedWorld]
    loaded: list[str]
    saved: list[str]
    warnings: list[str]


def cache_key(suite: Suite | str | os.PathLike[str]) -> str:
    """Changes when the suite's images would, but not with its tasks or prompts. Needs no Docker."""
    suite = _loaded(suite)
    private_paths = suite.private_paths

    def of(world: World) -> str:
        lists = [world.pip, *(service.pip for service in world.own_services)]
        image = [
            resolve.content_key(world.image, private_paths),
            world.apt,
            [site_of(one) for one in lists if one],
        ]
        return digests.digest(
            [image, world_bake.seed_key(world, private_paths), migration.inputs(world)],
            private_paths=private_paths,
        )

    worlds = sorted({of(world) for world, _ in _worlds(suite)})
    lists = [*_packages_of_servers(suite), *(agent.pip for agent in suite.agents.values())]
    packages = sorted({site_of(one) for one in lists if one})
    machine = platform.machine().lower()
    return f"cleanstage-{machine}-{digests.digest_data([base_image.recipe(), runtime.RECIPES, worlds, packages])[:24]}"


def bake(
    suite: Suite | str | os.PathLike[str],
    *,
    load: str | os.PathLike[str] | None = None,
    save: str | os.PathLike[str] | None = None,
    check: bool = True,
    watcher: Watcher = SILENT,
) -> Bakes:
    """Loads, bakes what is missing, and saves. With `check`, a world made here is baked a second time."""
    suite = _loaded(suite)
    loaded, warnings = [], []
    if load and os.path.exists(load):
        watcher.doing(f"Loading {load}")
        loaded = transfer.load(Path(load))
    elif load:
        warnings.append(f"{load} does not exist, so nothing was loaded.")
    worlds, tags = [], set()
    for world, tasks in _worlds(suite):
        baked = world_bake.bake(world, private_paths=suite.private_paths, watcher=watcher)
        with blamed(suite.private_paths, "pip"):
            served = with_packages(baked.image, *_packages_of_servers(suite), watcher=watcher)
            agents = [with_packages(served, agent.pip, watcher=watcher) for agent in suite.agents.values()]
        tags |= {baked.image, served, *agents}
        # Loading is meant to save the time of the seeds.
        compare = check and baked.image not in loaded
        unsteady = reproducibility.unsteady(world, baked, suite.private_paths, watcher) if compare else []
        worlds.append(
            BakedWorld(
                tasks=tasks, unsteady=unsteady, **baked.model_dump(exclude={"tools", "sites", "is_dated"})
            )
        )
    if paths := list(dict.fromkeys(path for world in worlds for path in world.unsteady)):
        warnings.append(
            f"The seed bakes differently each time, as in {', '.join(paths[:5])}. Trials on one image still "
            "start alike, but two machines' may not. Write out what comes from the clock or from chance, or "
            "share one bake with --save and --load."
        )
    saved = []
    if save:
        watcher.doing(f"Saving {save}")
        saved = transfer.save(tags, Path(save))
    return Bakes(key=cache_key(suite), worlds=worlds, loaded=loaded, saved=saved, warnings=warnings)


def _loaded(suite: Suite | str | os.PathLike[str]) -> Suite:
    return suite if isinstance(suite, Suite) else load_suite(Path(suite))


def _worlds(suite: Suite) -> list[tuple[World, list[str]]]:
    found: dict[str, tuple[World, list[str]]] = {}
    for task in suite.tasks:
        world = suite.world_of(task)
        found.setdefault(repr(world), (world, []))[1].append(task.id)
    return list(found.values())


def _packages_of_servers(suite: Suite) -> list[PackageList]:
    return [tool.server.pip for tool in suite.tools if tool.server]
