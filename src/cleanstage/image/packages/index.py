"""The host's settings for its package index, as uv takes them. uv reads its own; pip's are translated."""

import configparser
import os
import sys
from pathlib import Path

from cleanstage.errors import InputError

# pip's option, the variable that means the same to uv, and what separates the items of a list there.
_TWINS = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "keyring-provider": ("UV_KEYRING_PROVIDER", None),
    "cert": ("SSL_CERT_FILE", None),
    "client-cert": ("SSL_CLIENT_CERT", None),
    "proxy": ("ALL_PROXY", None),
}


def pip_settings() -> dict[str, str]:
    """What `pip install` would go by. pip itself can't be asked: an environment that uv made has none."""
    found: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for file in _pip_files():
        parser = configparser.RawConfigParser()
        try:
            parser.read(file)
        except (configparser.Error, UnicodeError) as error:
            # The parser's own message quotes the line, which may hold a password.
            line = getattr(error, "lineno", None)
            mend = "Correct it, until `pip config list` reads it."
            raise InputError("cannot read pip's settings", file=file, line=line, mend=mend) from None
        for section in filter(parser.has_section, found):
            found[section] |= {_option(name): value for name, value in parser.items(section)}
    variables = {_option(name[4:]): value for name, value in os.environ.items() if name.startswith("PIP_")}
    layers = (found["global"], found["install"], variables)
    return {option: value for layer in layers for option, value in layer.items() if value}


def _option(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")


def _pip_files() -> list[Path]:
    """The later outranks the earlier."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    if sys.platform == "darwin":
        shared, own = ["/Library/Application Support/pip"], "~/Library/Application Support/pip"
        own = own if os.path.isdir(os.path.expanduser(own)) else "~/.config/pip"
    else:
        shared = [f"{top}/pip" for top in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
        shared, own = [*shared, "/etc"], f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/pip"
    users = [] if named and os.path.exists(named) else ["~/.pip", own]
    files = [Path(os.path.expanduser(folder), "pip.conf") for folder in (*shared, *users, sys.prefix)]
    return [*files, Path(named)] if named else files


def uv_settings() -> tuple[dict[str, str], list[str]]:
    """Environment variables and arguments. Those set for uv itself win."""
    pip = pip_settings()
    if links := pip.get("find-links"):
        # pip passes over a folder that is not there, and uv stops.
        pip["find-links"] = " ".join(link for link in links.split() if "://" in link or os.path.exists(link))
    if pip.get("keyring-provider") not in (None, "disabled"):
        pip["keyring-provider"] = "subprocess"
    variables = {
        name: separator.join(pip[option].split()) if separator else pip[option]
        for option, (name, separator) in _TWINS.items()
        if pip.get(option)
    }
    if pip.get("extra-index-url"):
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    variables["UV_SYSTEM_CERTS"] = "1"
    variables |= {
        name: value
        for name, value in os.environ.items()
        if name.startswith("UV_") or name.upper().endswith("_PROXY") or name in variables
    }
    if "cert" in pip:
        variables["SSL_CERT_FILE"] = pip["cert"]
    no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return variables, ["--no-index"] * no_index
