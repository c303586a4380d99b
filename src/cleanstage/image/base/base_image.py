"""The base image: Debian with Python, PostgreSQL and git, made on first use."""

import functools
import hashlib
import io
import re
import tempfile
from pathlib import Path

from cleanstage import settings
from cleanstage.container import dockerfile_build, images, registry
from cleanstage.container.engine import DiskFull
from cleanstage.errors import CleanstageError, EnvironmentFailure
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
    """The tag of the base image, which is built if the engine lacks it."""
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
        dockerfile_build.build(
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
    """A plain Debian: the official image if it is here or can be pulled, else one bootstrapped."""
    architecture = images.architecture()
    bootstrapped = f"cleanstage-debian:{debian.RELEASE}-{architecture}"
    if official := registry.local_name(OFFICIAL_DEBIAN, architecture):
        return official
    if images.find(bootstrapped):
        return bootstrapped
    refusal = None
    if not settings.skip_registry():
        watcher.doing(f"Pulling {OFFICIAL_DEBIAN}")
        try:
            return registry.pull(OFFICIAL_DEBIAN, f"linux/{architecture}")
        except DiskFull:
            raise
        except CleanstageError as error:
            refusal = error
            watcher.doing(f"Bootstrapping Debian from its packages ({refusal.cause})")
    try:
        return images.ensure(bootstrapped, lambda: _bootstrap(bootstrapped, architecture, watcher), watcher)
    except EnvironmentFailure as error:
        if refusal is None:
            raise
        # The pull is the usual way, and the easier one to mend.
        raise EnvironmentFailure(
            f"{refusal.cause}\nThe other way failed too: {error.cause}", mend=f"{refusal.mend}\n{error.mend}"
        ) from None


def _bootstrap(tag: str, architecture: str, watcher: Watcher) -> None:
    with tempfile.TemporaryDirectory(prefix="cleanstage-debian-", ignore_cleanup_errors=True) as folder:
        # apt downloads as a user of its own.
        Path(folder).chmod(0o755)
        tar = debian.bootstrap(architecture, Path(folder), watcher)
        watcher.doing("Importing Debian into Docker")
        with tar.open("rb") as file:
            images.import_files(file, tag, "debian")
