"""A suite's tool files. The host reads them as text, and never imports them."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from cleanstage import settings
from cleanstage.errors import InputError
from cleanstage.files import content, digests
from cleanstage.files.code_inputs import imported
from cleanstage.files.fields import Frozen
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.guest import layout
from cleanstage.messages import ToolSchema


class ToolFiles(Frozen):
    folder: Path = Path()
    """Holds them all."""
    entries: list[str] = []  # noqa: RUF012
    """Those that the suite lists."""
    sources: dict[str, str] = {}  # noqa: RUF012
    """Those, and the modules beside them that they import."""

    @classmethod
    def read(cls, files: Sequence[Path], private_paths: PrivatePaths) -> "ToolFiles":
        if not files:
            return cls()
        found: dict[Path, bytes] = {}
        pending = [(file, file.parent) for file in files]
        while pending:
            file, top = pending.pop()
            if file not in found and (file in files or file not in private_paths):
                try:
                    found[file] = file.read_bytes()
                except OSError as error:
                    raise content.unreadable(error) from None
                pending += [(module, top) for module in imported(file, top)]
        folder = Path(os.path.commonpath([file.parent for file in found]))
        sources = {
            file.relative_to(folder).as_posix(): source.decode(errors="surrogateescape")
            for file, source in sorted(found.items())
        }
        return cls(folder=folder, entries=[f.relative_to(folder).as_posix() for f in files], sources=sources)

    def schemas(self, image: str, describe: Callable[[], list[ToolSchema]]) -> list[ToolSchema]:
        """`describe` asks a container. It is called once for the same files and image."""
        if not self.entries:
            return []
        cache = (
            settings.cache_dir("tools") / f"{digests.digest_data([image, self.entries, self.sources])}.json"
        )
        try:
            return [ToolSchema.model_validate(schema) for schema in json.loads(cache.read_bytes())]
        except (OSError, ValueError):
            pass
        try:
            described = describe()
        except InputError as error:
            name = str(error.file).removeprefix(f"{layout.TOOLS}/")
            error.file = self.folder / (name if name in self.sources else self.entries[0])
            raise
        if not described:
            raise InputError(
                "it defines no tool",
                file=self.folder / self.entries[0],
                mend="Put `@tool` above a function, after `from cleanstage import tool`.",
            )
        cache.write_text(json.dumps([schema.model_dump() for schema in described]))
        return described
