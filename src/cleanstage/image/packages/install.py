"""Packages as layers of an image, each cached apart from the seeds."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from cleanstage.container import images
from cleanstage.container.build_container import build_container, network_script, tar_of
from cleanstage.container.engine import docker_errors
from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.files.digests import digest_data
from cleanstage.image.blame import installing
from cleanstage.image.packages import layers
from cleanstage.image.packages.requirements import SITES, site_of
from cleanstage.suite.packages import Local
from cleanstage.watcher import SILENT, Watcher

PackageList = Sequence[str | Local]

_HELD = "cleanstage.sites"


def with_packages(
    image: str, *lists: PackageList, shared: PackageList = (), watcher: Watcher = SILENT
) -> str:
    """The tag of `image` with each list installed in its own `site_of(list)`, for the image's `python3`.

    `shared` is one more list, which is also put on the image's PYTHONPATH and PATH.
    """
    sites = {site_of(packages): packages for packages in (*lists, shared) if packages}
    if not sites:
        return image
    with docker_errors("install packages"):
        parent = images.details(image)
        held = (parent["Config"].get("Labels") or {}).get(_HELD, "").split()
        missing = {site: packages for site, packages in sites.items() if site not in held}
        env = _with_site(images.variables(image), site_of(shared)) if shared else {}
        if not missing and not env:
            return image
        tag = f"cleanstage-packages:{digest_data([parent['Id'], sorted(missing), env])[:24]}"

        def make() -> None:
            tars = [tar_for(image, packages, watcher) for packages in missing.values()]
            watcher.doing("Adding the packages to the image")
            layers.add(image, tars, tag, "packages", {_HELD: " ".join([*held, *missing])}, env)

        return images.ensure(tag, make, watcher)


def _with_site(variables: dict[str, str], site: str) -> dict[str, str]:
    """The variables that must change for the site to be found."""
    if site in (known := variables.get("PYTHONPATH", "")).split(":"):
        return {}
    return {"PYTHONPATH": f"{site}:{known}".rstrip(":"), "PATH": f"{site}/bin:{variables['PATH']}"}


def tar_for(image: str, packages: PackageList, watcher: Watcher) -> Path:
    """The installed packages and their bytecode, to be unpacked at / in a container of this image."""
    from cleanstage.image.packages.bytecode import with_bytecode
    from cleanstage.image.packages.probe import python_of
    from cleanstage.image.packages.wheels import site_tar

    with installing(packages):
        if (python := python_of(image)) is None:
            cause = f"{image} has no python3 to install packages for"
            raise InputError(cause, mend="Add one to the image.")
        tar = site_tar(packages, python, image, site_of(packages), watcher)
    return with_bytecode(tar, SITES, image, watcher)


def with_apt(image: str, packages: Sequence[str], watcher: Watcher = SILENT) -> str:
    """The tag of `image` with these Debian packages."""
    if not packages:
        return image
    with docker_errors("install packages"):
        tag = f"cleanstage-packages:{digest_data([images.details(image)['Id'], sorted(packages)])[:24]}"
        return images.ensure(tag, lambda: _apt(image, packages, tag, watcher), watcher)


def _apt(image: str, packages: Sequence[str], tag: str, watcher: Watcher) -> None:
    watcher.doing(f"Installing {', '.join(packages)} with apt")
    script = f"""export DEBIAN_FRONTEND=noninteractive
        apt-get update -qq -o APT::Update::Error-Mode=any
        apt-get install -qq --no-install-recommends -- {shlex.join(packages)}
        rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb"""
    with build_container(image, ["sh", "/cleanstage-apt"], network=True) as shop:
        shop.put(tar_of({"/cleanstage-apt": network_script(script)}))
        try:
            shop.run()
        except images.BuildFailure as failure:
            cause = f"cannot install {', '.join(packages)} with apt:\n{failure.log}"
            if "Failed to fetch" in failure.log:
                raise EnvironmentFailure(cause, mend="A build container must reach the mirror.") from None
            if "not found" in failure.log and ("apt-get:" in failure.log or '"sh"' in failure.log):
                raise InputError(
                    cause, mend="This image has no apt. Install them in its Dockerfile."
                ) from None
            raise InputError(cause, mend="Check the names under `apt` with `apt-cache search`.") from None
        shop.commit(tag, "packages")
