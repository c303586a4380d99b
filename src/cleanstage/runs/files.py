"""Manifests and records as JSON files: written whole or not at all, and read with their format checked."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.runs.manifest import FORMAT

Document = TypeVar("Document", bound=BaseModel)

PARTIAL = ".partial"
MAKE_ROOM = "Make room on that disk."


class Damaged(InputError):
    """A file is not what was written."""


def encode(document: BaseModel, *, indent: int | None = None) -> bytes:
    # pydantic's own encoder refuses lone surrogates, which an agent's bytes can decode to.
    text = json.dumps(document.model_dump(), ensure_ascii=False, indent=indent, default=plain)
    return text.encode("utf-8", "backslashreplace") + b"\n"


def plain(value: object) -> str:
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def write_whole(path: Path, content: bytes) -> None:
    """After a kill, a full disk or a power cut, `path` is either whole or absent."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise


@contextmanager
def room_for(path: str | os.PathLike[str]) -> Iterator[None]:
    """A full disk is a fault of the environment, where other errors of a path are the user's."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        cause = f"cannot be written: {error.strerror}"
        raise EnvironmentFailure(cause, file=error.filename or path, mend=MAKE_ROOM) from None


def read(path: Path, model: type[Document]) -> Document:
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise Damaged(f"cannot be read: {error.strerror}", file=path) from None
    except (ValueError, RecursionError) as error:
        raise Damaged(f"is not whole JSON: {error}", file=path) from None
    written = data.get("format") if isinstance(data, dict) else None
    if not isinstance(written, int):
        raise Damaged("has no format number, so cleanstage did not write it", file=path)
    if written > FORMAT:
        raise InputError(
            f"it has the newer format {written}, and this cleanstage reads up to format {FORMAT}",
            file=path,
            mend="Upgrade cleanstage.",
        )
    try:
        return model.model_validate(data, extra="ignore")
    except ValidationError as error:
        first = error.errors()[0]
        raise Damaged(f"has a bad `{'.'.join(map(str, first['loc']))}`: {first['msg']}", file=path) from None
