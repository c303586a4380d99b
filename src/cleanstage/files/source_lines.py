"""Where the values of a document were written, kept for faults that are found after it was read."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.files.document import Document, Keys

_DEEPEST = 5
"""Enough for a package of a task's service. A deeper value has the line of what holds it."""

Layout = tuple[tuple[Keys, int], ...]
"""For each value that is not on the line of what holds it: its keys, and how far down it starts."""


@dataclass(frozen=True, slots=True, eq=False)
class SourceLines:
    """The lines of one value and of those inside it. Without a file, it stands for one made in Python."""

    file: Path | None = None
    line: int | None = None
    layout: Layout = ()
    origin: str = ""
    """What an error adds about values that came from elsewhere, such as a table's row."""
    parts: Mapping[str | int, "SourceLines"] | None = field(default=None, repr=False)
    """The entries that were written somewhere else."""

    def __eq__(self, other: object) -> bool:
        # A suite is the same suite wherever its keys were written.
        return isinstance(other, SourceLines)

    def below(self, *keys: str | int) -> "SourceLines":
        """The lines of an inner value. One that is not written has the line of the nearest that is."""
        found = self
        for key in keys:
            found = found._entry(key)
        return found

    def _entry(self, key: str | int) -> "SourceLines":
        if self.parts and key in self.parts:
            return self.parts[key]
        if self.line is None:
            return SourceLines(self.file)
        offsets = {keys[1:]: offset for keys, offset in self.layout if keys[0] == key}
        down = offsets.pop((), 0)
        inner = tuple((keys, offset - down) for keys, offset in offsets.items())
        return SourceLines(self.file, self.line + down, inner, self.origin)

    def with_parts(self, parts: Mapping[str | int, "SourceLines"]) -> "SourceLines":
        return replace(self, parts=parts)

    def error(self, cause: str, mend: str, *keys: str | int) -> InputError:
        place = self.below(*keys)
        return InputError(cause + place.origin, mend=mend, file=place.file, line=place.line)

    @contextlib.contextmanager
    def at(self, *keys: str | int) -> Iterator[None]:
        """Gives bad input that names no file the place of this value."""
        try:
            yield
        except InputError as error:
            if error.file is None:
                place = self.below(*keys)
                error.file, error.line = place.file, place.line
            raise


def lines_of(document: Document, layouts: dict[Layout, Layout]) -> SourceLines:
    """Most tasks of a large suite are laid out alike, and share one of the `layouts` seen so far."""
    offsets: list[tuple[Keys, int]] = []

    def note(value: object, keys: Keys, line: int) -> None:
        if len(keys) == _DEEPEST or not isinstance(value, dict | list):
            return
        written = document.lines.get(id(value), {})
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            entry_line = written.get(key, line)
            if entry_line != line:
                offsets.append(((*keys, key), entry_line - document.line))
            note(entry, (*keys, key), entry_line)

    # A record of JSON Lines is all on one line.
    if document.lines:
        note(document.data, (), document.line)
    layout = tuple(offsets)
    return SourceLines(document.file, document.line, layouts.setdefault(layout, layout), document.origin)
