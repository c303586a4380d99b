"""The base image: Debian with Python, PostgreSQL and git, made on first use."""

import functools
import hashlib
import io
import re
import tempfile
from pathlib import Path

import docker.errors

from cleanstage import settings
from cleanstage.container import images
from cleanstage.container.engine import client
from cleanstage.errors import EnvironmentFailure
from cleanstage.files.content import pack
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.base import debian
from cleanstage.watcher import SILENT, Watcher

OFFICIAL_DEBIAN = f"debian:{debian.RELEASE}-slim"


def dockerfile() -> Path:
    package = Path(__file__).parents[2]
    in_wheel = package / "images" / "Dockerfile"
    return in_wheel if in_wheel.exists() else package.parents[1] / "images" / "Dockerfile"


def recipe() -> str:
    """The hash of the Dockerfile, less its comments."""
    lines = [line for line in dockerfile().read_text().splitlines() if line and not line.startswith("#")]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


@functools.cache
def base_tag() -> str:
    """Named by its recipe, so it is the same wherever the Debian in it came from."""
    return f"cleanstage-base:{recipe()}-{images.architecture()}"


def base_image(watcher: Watcher = SILENT) -> str:
    """The tag of the base image, which is built if the daemon lacks it."""
    return images.ensure(base_tag(), lambda: _build(watcher), watcher)


def _build(watcher: Watcher) -> None:
    watcher.doing("Making the base image. This takes a few minutes, once")
    parent = debian_image(watcher)
    seen = {"Get": 0, "Unpacking": 0, "Setting up": 0}

    def on_line(line: str) -> None:
        if found := re.match("|".join(seen), line):
            seen[found[0]] += 1
            if seen[found[0]] % 20 == 1:
                doing = "downloading" if found[0] == "Get" else found[0].lower()
                watcher.doing(f"Making the base image: {doing} package {seen[found[0]]}")

    try:
        images.build(
            io.BytesIO(pack(dockerfile(), private_paths=PrivatePaths([]))),
            base_tag(),
            "base",
            on_line,
            {"DEBIAN": parent},
        )
    except images.BuildFailure as failure:
        raise EnvironmentFailure(
            f"cannot build the base image:\n{failure.log}",
            mend="A build container must reach Debian's mirror and have 2 GB of disk. Behind a proxy, name "
            "it under `proxies` in ~/.docker/config.json. Then run this again.",
        ) from None


def debian_image(watcher: Watcher = SILENT) -> str:
    """A plain Debian: the official image if it is here or a registry answers, else one bootstrapped."""
    architecture = images.architecture()
    ours = f"cleanstage-debian:{debian.RELEASE}-{architecture}"
    for tag in (OFFICIAL_DEBIAN, ours):
        if (found := images.inspect(tag)) and found["Architecture"] == architecture:
            return tag
    if not settings.skip_registry():
        watcher.doing(f"Pulling {OFFICIAL_DEBIAN}")
        try:
            client().images.pull(OFFICIAL_DEBIAN, platform=f"linux/{architecture}")
        except docker.errors.APIError:
            watcher.doing("No registry answered, so Debian is bootstrapped from its packages")
        else:
            return OFFICIAL_DEBIAN

    def bootstrap() -> None:
        with tempfile.TemporaryDirectory(prefix="cleanstage-debian-", ignore_cleanup_errors=True) as folder:
            # apt downloads as a user of its own.
            Path(folder).chmod(0o755)
            tar = debian.bootstrap(architecture, Path(folder), watcher)
            watcher.doing("Importing Debian into Docker")
            repository, tag = ours.split(":")
            client().api.import_image(str(tar), repository, tag, changes=[f"LABEL {images.LABEL}=debian"])
        if images.inspect(ours) is None:
            raise EnvironmentFailure("Docker did not import Debian", mend="Check that its disk has room.")

    return images.ensure(ours, bootstrap, watcher)
