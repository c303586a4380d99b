"""Pulls images, with the user's login and mirror, and says why a pull was refused."""

import json
import os
import re
import shutil

from docker import auth
from docker.errors import APIError, DockerException, InvalidRepository
from docker.utils import parse_repository_tag

from cleanstage.container import events, images
from cleanstage.container.engine import docker_errors
from cleanstage.errors import CleanstageError, EnvironmentFailure, InputError

Login = dict[str, str]
"""As the engine takes it: a user and a password, or a token."""

_PREFIX_VARIABLE = "TESTCONTAINERS_HUB_IMAGE_NAME_PREFIX"

# An engine passes on a registry's refusal as text alone, often under status 500. The first match wins.
_REFUSALS: list[tuple[str, type[CleanstageError], str]] = [
    (
        r"toomanyrequests|too many requests|rate limit",
        EnvironmentFailure,
        "{registry} limits pulls. Run `docker login {registry}`, or wait. For Docker Hub, "
        f"{_PREFIX_VARIABLE} names a mirror.",
    ),
    (
        r"no matching manifest|no match for platform|no image found in|the specified platform",
        InputError,
        "Set `world.platform` to one that the image is made for, such as linux/amd64.",
    ),
    (
        r"access denied|resource is denied|manifest unknown|name unknown|not found|invalid reference",
        InputError,
        "Check the image's name and tag. If it is private, run `docker login {registry}`.",
    ),
    (
        r"unauthorized|authenticat|incorrect username|no basic auth|denied|forbidden",
        EnvironmentFailure,
        "The login is missing or stale. Run `docker login {registry}`, or `docker logout {registry}` for a "
        "public image. A login in DOCKER_AUTH_CONFIG comes before that one.",
    ),
]
_UNREACHABLE = "Check that the engine can reach {registry}, or bring the image with `docker load`."


class BrokenHelper(Exception):
    """A credential helper that Docker's settings name is missing, or failed."""


def local_name(name: str, architecture: str | None = None) -> str | None:
    """The name under which the engine has this image: its own, or that of its copy on the mirror."""

    def is_here(candidate: str) -> bool:
        image = images.find(candidate)
        return image is not None and architecture in (None, image.architecture)

    if is_here(name):
        return name
    mirrored = _on_mirror(name)
    if mirrored != name and is_here(mirrored):
        return mirrored
    return None


def architecture_of(platform: str) -> str:
    """`linux/arm64/v8` is for arm64."""
    return platform.split("/")[1]


def pull(name: str, platform: str | None = None) -> str:
    """Returns the name under which the engine then has it."""
    name = _on_mirror(name)
    registry = _registry_of(name)
    repository, version = parse_repository_tag(name)
    headers: dict[str, bytes] = {}
    remark = ""
    try:
        if login := _login(registry):
            headers["X-Registry-Auth"] = auth.encode_header(login)
    except BrokenHelper as broken:
        # A public image needs no login.
        remark = f" No login was sent, as {broken}: see `credsStore` or `credHelpers` in config.json."
    parameters = {"fromImage": repository, "tag": version or "latest", "platform": platform}
    with docker_errors(f"pull {name}"):
        try:
            events.run("/images/create", parameters, headers=headers)
        except APIError as error:
            engine_said = str(error.explanation)
            kind, mend = _diagnose(engine_said)
            mend = mend.format(registry=registry) + remark
            raise kind(f"cannot pull {name}: {engine_said}", mend=mend) from None
    return name


def _diagnose(engine_said: str) -> tuple[type[CleanstageError], str]:
    for pattern, kind, mend in _REFUSALS:
        if re.search(pattern, engine_said, re.IGNORECASE):
            return kind, mend
    return EnvironmentFailure, _UNREACHABLE


def logins_for(names: list[str]) -> dict[str, Login]:
    """For a build, which may pull these images itself. A registry whose helper is broken gets none."""
    logins = {}
    for registry in {_registry_of(name) for name in names}:
        try:
            login = _login(registry)
        except BrokenHelper:
            continue
        if login:
            logins[auth.INDEX_URL if registry == auth.INDEX_NAME else registry] = login
    return logins


def _on_mirror(name: str) -> str:
    """As in Testcontainers, the prefix is for names that give no registry."""
    from testcontainers.core.config import testcontainers_config

    # Java's tools write a colon with a backslash before it.
    in_file = testcontainers_config.tc_properties.get("hub.image.name.prefix", "").replace("\\:", ":")
    prefix = os.environ.get(_PREFIX_VARIABLE) or in_file
    _, without_registry = auth.split_repo_name(name)
    if not prefix or without_registry != name:
        return name
    if prefix[-1].isalnum():
        prefix += "/"
    return prefix + name


def _registry_of(name: str) -> str:
    try:
        return auth.resolve_repository_name(name)[0]
    except InvalidRepository as error:
        raise InputError(f"{name} is no image's name: {error}", mend="Write it like host/name:tag.") from None


def _login(registry: str) -> Login | None:
    """From DOCKER_AUTH_CONFIG, or else from Docker's own settings."""
    for source in (_logins_in_variable, _logins_in_file):
        login = _look_up(source(), registry)
        if login:
            return login
    return None


def _logins_in_variable() -> auth.AuthConfig:
    try:
        settings = json.loads(os.environ.get("DOCKER_AUTH_CONFIG") or "{}")
        if not settings:
            return auth.AuthConfig({})
        return auth.load_config(config_dict=settings)
    except (ValueError, AttributeError, TypeError, DockerException):
        # The parser's own message may quote a password.
        raise EnvironmentFailure(
            "cannot read the logins in DOCKER_AUTH_CONFIG",
            mend='Write it like {"auths": {"HOST": {"auth": "USER:PASSWORD in base64"}}}, or unset it.',
        ) from None


def _logins_in_file() -> auth.AuthConfig:
    with docker_errors("read its logins"):
        return auth.load_config()


def _look_up(logins: auth.AuthConfig, registry: str) -> Login | None:
    store = logins.get_credential_store(registry)
    helper = f"docker-credential-{store}"
    if store and not shutil.which(helper):
        raise BrokenHelper(f"{helper} is not on PATH")
    try:
        login: Login | None = logins.resolve_authconfig(registry)
    except (DockerException, ValueError, KeyError):
        raise BrokenHelper(f"{helper} failed") from None
    return login
