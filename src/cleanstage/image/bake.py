"""The bake: a world's seeds are loaded once, into an image that is named by their content.

    packages that hold the user's own code   an edit to them makes this layer alone again
    the guest, the migrations and the seeds
    packages from an index                   shared by all worlds that list the same
    the foundation                           the base, or the user's image made fit; apt

The code of services is in no layer. A migration runs in it, though, so after an edit the migration runs
again, and the seeds are loaded again only if it made another database.
"""

import contextlib
import json
import uuid
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from cleanstage.container import images
from cleanstage.container.container import Container
from cleanstage.container.engine import RUN_LABEL, client, docker_errors
from cleanstage.container.janitor import janitor
from cleanstage.errors import InputError
from cleanstage.files import content, digests
from cleanstage.files.fields import Frozen
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.watched_inputs import WatchedInputs
from cleanstage.image import aging, guest_files, migration
from cleanstage.image.blame import blamed
from cleanstage.image.foundation import Foundation, foundation
from cleanstage.image.packages.install import with_packages
from cleanstage.image.packages.requirements import holds_code, site_of
from cleanstage.suite.world import World
from cleanstage.watcher import SILENT, Watcher

_FACTS = "cleanstage.facts"
_GOOD_FOR = "cleanstage.good-for"
_BLANKED = "cleanstage.blanked"
# What a trial is given at its start, and what the image under the seeds stands for.
_NOT_SEEDED = ("resources", "external", "root", "image", "apt", "pip")


class Baked(Frozen):
    image: str
    id: str
    fingerprint: str
    tools: list[dict[str, object]]
    """The schemas of the built-in tools."""
    sites: dict[str, str] = Field(default_factory=dict)
    """Where each service's packages are, by its name."""
    cached: bool = True
    """Whether the seeds were in an image already."""
    is_dated: bool = False
    """Its records depend on the time and its clock can't be held, so each command bakes it anew."""


def bake(world: World, *, private_paths: PrivatePaths, watcher: Watcher = SILENT) -> Baked:
    """`private_paths` lists files that no seed may carry in, such as the suite's own."""
    with docker_errors("bake a world"):
        builder = WorldBuilder(world, private_paths, watcher)
        seeded = builder.seeded_image()
        with blamed(private_paths, "pip"):
            lists = [service.pip for service in world.own_services]
            tag = with_packages(seeded, *lists, shared=world.pip, watcher=watcher)
        found = images.details(tag)
        is_dated = images.details(seeded)["Config"]["Labels"][_GOOD_FOR] == aging.this_process()
    sites = {service.name: site_of(service.pip) for service in world.own_services if service.pip}
    facts = json.loads(found["Config"]["Labels"][_FACTS])
    return Baked(
        image=tag, id=found["Id"], sites=sites, cached=not builder.seeded, is_dated=is_dated, **facts
    )


def seed_key(world: World, private_paths: PrivatePaths) -> str:
    """A hash of all that goes into the layer of the seeds, but for what migrations take from services."""
    return digests.digest(
        [_seeded_part(world), guest_files.digest()], private_paths=private_paths, git=world.git_history
    )


def _seeded_part(world: World) -> World:
    unset = {name: getattr(World(), name) for name in _NOT_SEEDED}
    if world.external:
        # Both keep the trial's clock from being held, which makes another image.
        unset["network"] = True
    built_in = [service for service in world.services if service not in world.own_services]
    return world.model_copy(update=unset | {"services": built_in})


class WorldBuilder:
    """One world on its way into an image."""

    def __init__(self, world: World, private_paths: PrivatePaths, watcher: Watcher) -> None:
        self.world, self.private_paths, self.watcher = world, private_paths, watcher
        self.seeded = False
        with blamed(private_paths, "services"):
            _check_services(world)
        with blamed(private_paths, "migrate"):
            self._borrowed = migration.inputs(world)
        if world.migrate and world.pip:
            self._borrowed.append(site_of(world.pip))
        self._foundation: Foundation = foundation(
            world, postgres="postgres" in world.stores, private_paths=private_paths, watcher=watcher
        )
        with blamed(private_paths, "pip"):
            lists = [service.pip for service in world.own_services if not holds_code(service.pip)]
            # What `setup` does with the world's packages can't be told, so there they stay under the seeds.
            shared = world.pip if world.setup or not holds_code(world.pip) else []
            self._parent = with_packages(self._foundation.image, *lists, shared=shared, watcher=watcher)
        self._key = [images.details(self._parent)["Id"], seed_key(world, private_paths)]
        # These are no part of the key, as a replay without the model's key must find the same image.
        self._blanked = _key_places(world, private_paths)

    def seeded_image(self) -> str:
        tag = self._tag(self._borrowed)
        if not _is_current(tag, self._blanked):
            with images.exclusive(tag, self.watcher):
                if not _is_current(tag, self._blanked):
                    self._make(tag)
        return tag

    def _tag(self, migrated: object) -> str:
        return (
            f"cleanstage-world:{digests.digest([self._key, migrated], private_paths=self.private_paths)[:24]}"
        )

    def _make(self, tag: str) -> None:
        def current_tag() -> str:
            self._key[-1] = seed_key(self.world, self.private_paths)
            return self._tag(self._borrowed)

        inputs = WatchedInputs(
            [_seeded_part(self.world), self._borrowed], tag, current_tag, private_paths=self.private_paths
        )
        self.watcher.doing("Baking a world")
        with self.migrated(self.world) as container:
            by_result = self._tag(container.call("bake.database_digest", 3600)) if self._borrowed else tag
            if not _is_current(by_result, self._blanked):
                facts = self.seed(container, self.world)
                good_for = self._stop_aging(container, facts["fingerprint"])
                inputs.check()
                labels = {
                    images.LABEL: "world",
                    RUN_LABEL: "",
                    _FACTS: json.dumps(facts),
                    _GOOD_FOR: good_for,
                    _BLANKED: json.dumps(sorted(self._blanked)),
                }
                repository, version = by_result.split(":")
                client().api.commit(container.id, repository, version, conf={"Labels": labels})
        if by_result != tag:
            inputs.check()
            client().images.get(by_result).tag(tag)

    def _stop_aging(self, container: Container, fingerprint: str) -> str:
        """Keeps a seed such as `now() + interval '1 day'` true. Returns how long the image stays good."""
        world = self.world
        if not aging.may_read_the_clock(world, self.private_paths):
            return aging.ALWAYS
        # What lies beyond the container keeps the real time, and would refuse a clock that lags.
        library = self._foundation.faketime
        can_hold = library and (world.now or not (world.network or world.external))
        baked_at = container.call("bake.now")
        self.watcher.doing("Baking it again, to see whether it depends on the time")
        if library:
            depends = self._differs(container, fingerprint, aging.much_later(world))
        else:
            depends = self._differs(container, fingerprint, world)
        if depends and can_hold:
            container.call("bake.hold_clock", start=baked_at, library=library)
            return aging.ALWAYS
        if depends:
            return aging.this_process()
        # Two bakes of one day can't show a seed that reads only the date.
        return aging.ALWAYS if library else aging.today()

    def _differs(self, first: Container, fingerprint: str, world: World) -> bool:
        """Whether a bake of `world` has other records, leaving aside the notes of a migration tool."""
        try:
            with self.migrated(world, SILENT) as second:
                if self.seed(second, world, SILENT)["fingerprint"] == fingerprint:
                    return False
                return not all(map(aging.is_migration_log, differing_records(first, second)))
        except InputError:
            # The same seeds have just loaded, so it is the time that they refuse.
            return True

    @contextlib.contextmanager
    def migrated(self, world: World, watcher: Watcher | None = None) -> Iterator[Container]:
        """A container with the world's stores, as the migrations leave them. Only its `now` may differ."""
        from cleanstage.image import seeding

        owner = f"bake-{uuid.uuid4().hex[:12]}"
        clock = f"{world.now.timestamp()} {self._foundation.faketime}" if world.now else None
        files = guest_files.as_tar(self._foundation.python, clock)
        container = Container(
            self._parent, owner, resources=None, entrypoint=guest_files.ENTRYPOINT, files=files, root=True
        )
        stores = seeding.store_settings(world)
        if world.agent_schema:
            stores["postgres"]["agent_schema"] = world.agent_schema
        with janitor(owner), container:
            with blamed(self.private_paths, "image"):
                container.call(
                    "bake.begin", 600, world={"workdir": world.workdir, "stores": stores, "environment": {}}
                )
            migration.migrate(container, world, self.private_paths, watcher or self.watcher)
            yield container

    def seed(self, container: Container, world: World, watcher: Watcher | None = None) -> dict[str, Any]:
        """Loads the seeds, runs `setup`, and seals. Returns the facts of `Baked`."""
        from cleanstage.image import seeding

        watcher = watcher or self.watcher
        self.seeded = True
        seeding.seed(container, world, self.private_paths, watcher)
        migration.set_up(container, world, self.private_paths, watcher)
        watcher.doing("Digesting the seed")
        return dict(container.call("bake.seal", 3600))


def _key_places(world: World, private_paths: PrivatePaths) -> set[str]:
    sources = [*world.files, *(source for sources in world.folders.values() for source in sources)]
    return {
        f"{number}:{place}"
        for number, source in enumerate(sources)
        for place in content.key_places(source, private_paths=private_paths, git=world.git_history)
    }


def _is_current(tag: str, blanked: set[str]) -> bool:
    """An image that was baked while a model's key was unset may hold that key."""
    image = images.inspect(tag)
    if image is None:
        return False
    labels = image["Config"]["Labels"]
    return aging.still_good(labels[_GOOD_FOR]) and blanked <= set(json.loads(labels.get(_BLANKED, "[]")))


def differing_records(first: Container, second: Container) -> list[str]:
    """The paths at which the seeds of two containers differ."""

    def mark(record: Any) -> int:
        return hash(json.dumps(record, default=str))

    marks = {path: mark(record) for path, record in first.rows("diff.seed")}
    paths = [path for path, record in second.rows("diff.seed") if marks.pop(path, None) != mark(record)]
    return [*paths, *marks]


def _check_services(world: World) -> None:
    """Only here is the task's world merged with the suite's."""
    names = [service.name for service in world.own_services]
    for service in world.own_services:
        if names.count(service.name) > 1:
            raise InputError(f"two services are called {service.name}", mend="Give each its own name.")
        if service.root and not world.root:
            cause = f"the service {service.name} asks for `root`, but the world does not"
            raise InputError(cause, mend="Remove it, or set `world.root: true`.")
