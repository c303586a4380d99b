"""The bake: a world's seeds are loaded once, into an image that is named by their content."""

import json
import uuid
from collections.abc import Collection
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.sandbox import guest_files, images
from cleanstage.sandbox.base import base_image
from cleanstage.sandbox.container import Container
from cleanstage.sandbox.daemon import RUN_LABEL, client, docker_errors
from cleanstage.sandbox.janitor import janitor
from cleanstage.suite import content
from cleanstage.suite.fields import Frozen
from cleanstage.suite.world import Resources, World

_FACTS = "cleanstage.facts"


class Baked(Frozen):
    image: str
    id: str
    fingerprint: str
    tools: list[dict[str, object]]
    """The schemas of the built-in tools."""
    cached: bool = True


def bake(world: World, *, hide: Collection[Path] = (), progress: images.Progress = images.silent) -> Baked:
    """`hide` lists files that no seed may carry in, such as the suite's own."""
    with docker_errors("bake a world"):
        base = base_image(progress)
        baked_in = world.model_copy(
            update={"resources": Resources(), "external": {}, "root": False, "network": False}
        )
        key = content.digest([baked_in, base, guest_files.digest()], hide=hide, git=world.git_history)
        tag = f"cleanstage-world:{key[:24]}"
        cached = (found := images.inspect(tag)) is not None
        if found is None:
            found = images.inspect(
                images.ensure(tag, lambda: _make(world, base, tag, hide, progress), progress)
            )
    assert found
    facts = json.loads(found["Config"]["Labels"][_FACTS])
    return Baked(image=tag, id=found["Id"], cached=cached, **facts)


def _make(world: World, base: str, tag: str, hide: Collection[Path], progress: images.Progress) -> None:
    from cleanstage.sandbox import seeding

    progress("Baking a world")
    owner = f"bake-{uuid.uuid4().hex[:12]}"
    container = Container(
        base, owner, resources=None, entrypoint=guest_files.ENTRYPOINT, files=guest_files.as_tar(), root=True
    )
    with janitor(owner), container:
        inside = {"workdir": world.workdir, "stores": seeding.store_settings(world), "environment": {}}
        container.call("bake.begin", 600, world=inside)
        seeding.seed(container, world, hide, progress)
        for command in world.setup:
            progress(f"Running {command}")
            done = container.call("files.run", 3600, command=command, seconds=3600, login="app")
            if done["exit_code"]:
                cause = f"`setup` command {command!r} exited {done['exit_code']}:\n{done['output'][-2000:]}"
                raise InputError(cause, mend="Correct the command. It runs as root, with no network.")
        progress("Digesting the seed")
        facts = container.call("bake.seal", 3600)
        repository, _, version = tag.partition(":")
        labels = {images.LABEL: "world", RUN_LABEL: "", _FACTS: json.dumps(facts)}
        client().api.commit(container.id, repository, version, conf={"Labels": labels})
