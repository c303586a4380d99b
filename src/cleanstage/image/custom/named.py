"""An image that a suite or a Dockerfile gives by name: the base, a local one, or one to pull."""

from cleanstage import settings
from cleanstage.container import images, registry
from cleanstage.errors import InputError
from cleanstage.image.base.base_image import base_image
from cleanstage.watcher import Watcher

_BASE_NAMES = ("base", "cleanstage-base")


def named_image(name: str, platform: str | None, watcher: Watcher) -> str:
    """The name under which the engine has it, once it is built or pulled if need be."""
    architecture = registry.architecture_of(platform) if platform else None
    if name in _BASE_NAMES:
        if architecture and architecture != images.architecture():
            raise InputError(
                f"the base image is made for the engine's own architecture, and not for {platform}",
                mend="Remove `world.platform`, or name another image.",
            )
        return base_image(watcher)
    if local := registry.local_name(name, architecture):
        return local
    if settings.skip_registry():
        wanted = f"{name} for {platform}" if platform else name
        raise InputError(
            f"Docker does not have the image {wanted}, and CLEANSTAGE_NO_REGISTRY forbids pulling it",
            mend="Check its name. Bring the image with `docker build` or `docker load`.",
        )
    watcher.doing(f"Pulling {name}")
    pulled = registry.pull(name, platform)
    # A registry may give the only variant that it has, and containerd's store prefers the engine's own.
    got = images.get(pulled).architecture
    if architecture and got != architecture:
        raise InputError(
            f"{pulled} was pulled for {platform}, but the engine has it for {got}",
            mend=f"Remove `world.platform`. If the image has both variants, run `docker rmi {pulled}` first.",
        )
    return pulled
