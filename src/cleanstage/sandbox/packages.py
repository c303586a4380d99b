"""Packages as layers of an image, each cached apart from the seeds."""

import shlex
from collections.abc import Sequence

from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.sandbox import images, requirements
from cleanstage.sandbox.daemon import docker_errors
from cleanstage.sandbox.images import Progress, silent
from cleanstage.sandbox.workshop import network_script, tar_of, workshop
from cleanstage.suite.content import digest
from cleanstage.suite.packages import Local

PackageList = Sequence[str | Local]

SITES = "/opt/packages"


def site_of(packages: PackageList) -> str:
    """The folder of these packages in a container: for PYTHONPATH, and its `bin` for PATH."""
    return f"{SITES}/{requirements.key(packages)[:16]}"


def with_packages(image: str, *lists: PackageList, progress: Progress = silent) -> str:
    """The tag of `image` with each list installed in its own `site_of(list)`, for the image's `python3`."""
    sites = {site_of(packages): packages for packages in lists if packages}
    if not sites:
        return image
    with docker_errors("install packages"):
        parent = images.details(image)
        held = (parent["Config"].get("Labels") or {}).get("cleanstage.sites", "").split()
        missing = {site: packages for site, packages in sites.items() if site not in held}
        if not missing:
            return image
        tag = f"cleanstage-packages:{digest([parent['Id'], sorted(missing)])[:24]}"
        return images.ensure(tag, lambda: _install(image, missing, held, tag, progress), progress)


def _install(
    image: str, sites: dict[str, PackageList], held: list[str], tag: str, progress: Progress
) -> None:
    from cleanstage.sandbox.probe import python_of
    from cleanstage.sandbox.wheels import site_tar

    python = python_of(image)
    if python is None:
        raise InputError(f"{image} has no python3 to install packages for", mend="Add one to the image.")
    tars = [site_tar(packages, python, image, site, progress) for site, packages in sites.items()]
    progress("Adding the packages to the image")
    # Without bytecode every trial would compile what it imports. Files that don't compile are left alone.
    compile_all = (
        "import compileall, py_compile, sys\n"
        "for site in sys.argv[1:]: compileall.compile_dir(site, quiet=2, workers=0,"
        " invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)"
    )
    with workshop(image, ["python3", "-W", "ignore", "-c", compile_all, *sites]) as shop:
        for tar in tars:
            with tar.open("rb") as file:
                shop.put(file)
        try:
            shop.run()
        except images.BuildFailure as failure:
            raise EnvironmentFailure(f"cannot compile the packages to bytecode:\n{failure.log}") from None
        shop.commit(tag, "packages", {"cleanstage.sites": " ".join([*held, *sites])})


def with_apt(image: str, packages: Sequence[str], progress: Progress = silent) -> str:
    """The tag of `image` with these Debian packages."""
    if not packages:
        return image
    with docker_errors("install packages"):
        tag = f"cleanstage-packages:{digest([images.details(image)['Id'], sorted(packages)])[:24]}"
        return images.ensure(tag, lambda: _apt(image, packages, tag, progress), progress)


def _apt(image: str, packages: Sequence[str], tag: str, progress: Progress) -> None:
    progress(f"Installing {', '.join(packages)} with apt")
    script = f"""export DEBIAN_FRONTEND=noninteractive
        apt-get update -qq -o APT::Update::Error-Mode=any
        apt-get install -qq --no-install-recommends -- {shlex.join(packages)}
        rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb"""
    with workshop(image, ["sh", "/cleanstage-apt"], network=True) as shop:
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
