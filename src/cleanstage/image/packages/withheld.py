"""Keeps what may not enter a world from getting there inside a local package.

A package is built where it lies, as its build may need its repository or the folders around it. What the
build took along is then known by its content, under whatever name it was installed.
"""

import csv
import filecmp
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from cleanstage.files.content import classify
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.packages.requirements import left_by_builds, local_paths
from cleanstage.suite.packages import Local


def key(packages: Sequence[str | Local], private_paths: PrivatePaths) -> list[list[str]]:
    """For each local folder, the private paths in it. Two suites that share a package may differ in these."""
    return [
        [str(path.relative_to(folder)) for path in private_paths if path.is_relative_to(folder)]
        for folder in _folders(packages)
    ]


def from_build_container(folder: Path, private_paths: PrivatePaths) -> PrivatePaths:
    """An earlier build on the host leaves copies of a package's files in `build/lib`."""
    return PrivatePaths([*private_paths, *folder.glob("build/lib*")])


def remove_from(site: Path, packages: Sequence[str | Local], private_paths: PrivatePaths) -> None:
    private, public = _Contents(), _Contents()
    for folder in _folders(packages):
        for _, path, reason in classify(folder, private_paths=left_by_builds([folder])):
            if not path.is_file():
                continue
            if reason or _is_within(path.resolve(), private_paths):
                private.add(path)
            elif not path.is_symlink():
                public.add(path)
    for path in _installed_from_paths(site):
        # Two `__init__.py` may be alike, and what a public file holds too is no secret.
        if path.is_file() and path.stat().st_size and private.holds(path) and not public.holds(path):
            path.unlink()


def _folders(packages: Sequence[str | Local]) -> list[Path]:
    return [path.resolve() for path in local_paths(packages) if path.is_dir()]


def _is_within(path: Path, private_paths: PrivatePaths) -> bool:
    return any(place in private_paths for place in (path, *path.parents))


def _installed_from_paths(site: Path) -> Iterator[Path]:
    """The files of the packages that came from no index."""
    for mark in site.glob("*.dist-info/direct_url.json"):
        rows = csv.reader(mark.with_name("RECORD").read_text("utf-8").splitlines())
        paths = ((site / row[0]).resolve() for row in rows if row)
        yield from (path for path in paths if path.is_relative_to(site.resolve()))


class _Contents:
    """Files by their size, so that few are ever read."""

    def __init__(self) -> None:
        self._by_size: dict[int, list[Path]] = defaultdict(list)

    def add(self, file: Path) -> None:
        self._by_size[file.stat().st_size].append(file)

    def holds(self, file: Path) -> bool:
        return any(filecmp.cmp(file, other, shallow=False) for other in self._by_size[file.stat().st_size])
