"""The host's settings for its package index, as uv takes them. uv reads its own; pip's are translated."""

import ast
import os
import subprocess
import sys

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
    """What `pip install` would go by: its files, and above them its environment variables."""
    listing = subprocess.run(
        [sys.executable, "-m", "pip", "config", "list"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    ).stdout
    found = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        key.removeprefix(section): str(ast.literal_eval(value))
        for section in ("global.", "install.", ":env:.")
        for key, value in found.items()
        if key.startswith(section)
    }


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
