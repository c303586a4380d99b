"""The files that no world, upload or build may carry into a container."""

import functools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path


class PrivatePaths(Collection[Path]):
    """A suite's own files, which hold its checks and its answers. Get them from `Suite.private_paths`."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._given = tuple(paths)

    @functools.cached_property
    def _paths(self) -> frozenset[Path]:
        """Resolved at first use: one of these is made for each task, and few tasks list a folder."""
        return frozenset(path.resolve() for path in self._given)

    def __contains__(self, resolved: object) -> bool:
        return resolved in self._paths

    def __len__(self) -> int:
        return len(self._paths)

    def __iter__(self) -> Iterator[Path]:
        return iter(sorted(self._paths))

    def any_below(self, folder: Path) -> bool:
        resolved = folder.resolve()
        return any(path.is_relative_to(resolved) for path in self._paths)
