"""A `pip` list as the installer's arguments, and as a hash of all that it refers to."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.suite.content import digest
from cleanstage.suite.document import read_text
from cleanstage.suite.packages import Local, split_extras

_ARCHIVES = (".whl", ".tar.gz", ".zip")


def key(packages: Sequence[str | Local]) -> str:
    paths = local_paths(packages)
    # Building a package leaves these in its folder.
    built = [
        litter
        for path in paths
        for pattern in ("build", "dist", "*.egg-info", "*/*.egg-info")
        for litter in path.glob(pattern)
    ]
    names = sorted(item if isinstance(item, str) else item.extras for item in packages)
    return digest([names, paths], hide=[path.resolve() for path in built])


def holds_code(packages: Sequence[str | Local]) -> bool:
    """Whether the list builds a local folder, which its owner is likely to edit."""
    return any(path.is_dir() and not any(path.glob("*.whl")) for path in local_paths(packages))


def local_paths(packages: Sequence[str | Local]) -> list[Path]:
    """The files and folders that the list names, and those that these name in turn."""
    found = [item.path for item in packages if isinstance(item, Local)]
    for path in found:
        found += [inner for inner in dict.fromkeys(_named_by(path)) if inner not in found]
    return found


def _named_by(file: Path) -> Iterator[Path]:
    if file.is_dir() or file.name.endswith(_ARCHIVES):
        return
    text = read_text(file)
    if file.name == "uv.lock":
        names = ["pyproject.toml", *re.findall(r'source = \{ (?:editable|directory|path) = "(.*?)"', text)]
        names = [name for name in names if name != "."]
    elif file.suffix == ".toml" or file.name in ("poetry.lock", "Pipfile.lock"):
        names = re.findall(r'\b(?:path|url)"? ?[=:] "(\.\.?/.*?)"', text)
    else:
        lines = re.findall(
            r"(?m)^\s*(?:(?:-[rcef]|--[a-z-]+)[\s=]*([^\s#]+)|([./][^\s#]*|\w+/[^\s#]*))", text
        )
        names = [split_extras(option or path)[0] for option, path in lines]
    for name in names:
        if os.path.exists(path := Path(os.path.normpath(file.parent / name))):
            yield path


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
