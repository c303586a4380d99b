"""A `pip` list as the installer's arguments, and as a hash of all that it refers to."""

import itertools
import json
import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.files.digests import digest
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.text import read_text
from cleanstage.files.watched_inputs import WatchedInputs
from cleanstage.suite.packages import Local, split_extras

SITES = "/opt/packages"
ARCHIVES = (".whl", ".tar.gz", ".zip")
# A line of a requirements file: an option or `NAME @`, if any, and then what may be a path.
_LINE = re.compile(
    r"(?m)^[ \t]*(-[rcef][ \t=]*|--[a-z-]+[ \t=]+)?(?:[\w.-]+(?:\[.*?\])? *@ *)?(?:file:(?://)?)?([^\s#;]+)"
)


def key(packages: Sequence[str | Local]) -> str:
    paths = local_paths(packages)
    names = sorted(item if isinstance(item, str) else item.extras for item in packages)
    return digest([names, paths], private_paths=left_by_builds(paths))


def site_of(packages: Sequence[str | Local]) -> str:
    """The folder of these packages in a container: for PYTHONPATH, and its `bin` for PATH."""
    return f"{SITES}/{key(packages)[:16]}"


def watched(packages: Sequence[str | Local], site: str) -> WatchedInputs:
    paths = local_paths(packages)
    private_paths = left_by_builds(paths)
    return WatchedInputs(paths, site, lambda: site_of(packages), private_paths=private_paths, written_to=True)


def left_by_builds(paths: list[Path]) -> PrivatePaths:
    patterns = ("build", "dist", "*.egg-info", "*/*.egg-info")
    return PrivatePaths(left for path in paths for pattern in patterns for left in path.glob(pattern))


def holds_code(packages: Sequence[str | Local]) -> bool:
    """Whether the list builds a local folder, which its owner is likely to edit."""
    return any(path.is_dir() and not any(path.glob("*.whl")) for path in local_paths(packages))


def working_folder(packages: Sequence[str | Local]) -> Path | None:
    """Where the installer runs, if the list has a file: paths inside a requirements file count from here."""
    return next((one.path.parent for one in packages if isinstance(one, Local) and one.path.is_file()), None)


def local_paths(packages: Sequence[str | Local]) -> list[Path]:
    """The files and folders that the list names, and those that these name in turn."""
    found = [item.path for item in packages if isinstance(item, Local)]
    working = working_folder(packages)
    for path in found:
        # An included file counts from the file that names it, and a package from the working folder.
        for name, folder in itertools.product(_named_by(path), (path.parent, working or path.parent)):
            inner = Path(os.path.normpath(folder / name))
            found += [inner] if inner not in found and os.path.exists(inner) else []
    return found


def _named_by(file: Path) -> list[str]:
    """All in a file of requirements or a lock file that may be a path."""
    if file.is_dir() or file.name.endswith(ARCHIVES):
        return []
    text = read_text(file)
    if file.name == "uv.lock":
        names = re.findall(r'source = \{ (?:editable|directory|path) = "(.*?)"', text)
        return ["pyproject.toml", *(name for name in names if name != ".")]
    if file.name == "poetry.lock":
        return re.findall(r'type = "(?:directory|file)"\s+url = "(.*?)"', text)
    if file.suffix == ".toml" or file.name == "Pipfile.lock":
        return re.findall(r'\b(?:path|url|file)"? ?[=:] "(\.\.?/.*?)"', text)
    lines = ((option, split_extras(written)[0]) for option, written in _LINE.findall(text))
    return [name for option, name in lines if option or "/" in name or name.endswith((".", *ARCHIVES))]


def lines_of_lock(file: Path) -> list[str] | None:
    """The pins of a lock file that the installer can't read itself. Development packages are left out."""
    try:
        if file.name == "poetry.lock":
            locked = tomllib.loads(read_text(file))["package"]
            return [_poetry(package) for package in locked if _is_main(package)]
        if file.name == "Pipfile.lock":
            locked = json.loads(read_text(file))["default"]
            return [_pipenv(name, package) for name, package in locked.items()]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"cannot read this lock file: {error}",
            file=file,
            mend="Lock again, or export it to a requirements file and name that.",
        ) from None
    return None


def _is_main(package: dict[str, Any]) -> bool:
    return "main" in package.get("groups", [package.get("category", "main")]) and not package.get("optional")


def _poetry(package: dict[str, Any]) -> str:
    source, markers = package.get("source", {}), package.get("markers")
    line = {
        "git": f"{package['name']} @ git+{source.get('url')}@{source.get('resolved_reference')}",
        "url": f"{package['name']} @ {source.get('url')}",
        "directory": f"./{source.get('url')}",
        "file": f"./{source.get('url')}",
    }.get(source.get("type"), f"{package['name']}=={package['version']}")
    return _marked(line, markers.get("main") if isinstance(markers, dict) else markers)


def _pipenv(name: str, package: dict[str, Any]) -> str:
    if "git" in package:
        line = f"{name} @ git+{package['git'].removeprefix('git+')}@{package['ref']}"
    else:
        line = package.get("path") or package.get("file") or name + package["version"]
    return _marked(line, package.get("markers"))


def _marked(line: str, markers: str | None) -> str:
    return f"{line} ; {markers}" if markers else line
