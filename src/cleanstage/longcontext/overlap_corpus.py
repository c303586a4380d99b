"""Reading a corpus in blocks, so that memory does not grow with it."""

import bz2
import gzip
import json
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from cleanstage.errors import InputError

BLOCK = 400_000
# Each block is followed by the start of the next, so a passage that straddles two is seen whole.
LOOK_AHEAD = 20_000

_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_JSON_SYNTAX = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+|"')


class NotText(InputError):
    pass


@dataclass(frozen=True)
class Block:
    text: str
    line: int = 1
    own: int | None = None
    """How much of `text` is not the start of the next block."""


def blocks(path: Path) -> Iterator[Block]:
    pending, line = "", 1
    for piece in _pieces(path):
        pending += unicodedata.normalize("NFKC", piece)
        if len(pending) >= BLOCK + LOOK_AHEAD:
            cut = _last_gap(pending, len(pending) - LOOK_AHEAD)
            yield Block(pending, line, cut)
            line += pending.count("\n", 0, cut)
            pending = pending[cut:]
    yield Block(pending, line)


def _last_gap(text: str, end: int) -> int:
    return text.rfind("\n", end // 2, end) + 1 or text.rfind(" ", end // 2, end) + 1 or end


def _pieces(path: Path) -> Iterator[str]:
    opener = _OPENERS.get(path.suffix.lower())
    is_json = Path(path.stem if opener else path).suffix.lower() in (".jsonl", ".ndjson", ".json")
    try:
        with (opener or open)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            first = True
            while piece := file.read(BLOCK) + file.readline(LOOK_AHEAD):
                if first and "\0" in piece[:4096]:
                    mend = "Give UTF-8 text or JSONL, plain or as .gz, .bz2 or .xz."
                    raise NotText("this is not UTF-8 text", file=path, mend=mend)
                first = False
                yield _JSON_SYNTAX.sub(_unquoted, piece) if is_json else piece
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot read it: {cause}", file=path, mend="Check that the file is whole."
        ) from None


def _unquoted(found: re.Match[str]) -> str:
    """Sets each JSON string apart by a carriage return, which ends a line of text but no line of the file.

    Parsing whole records would need as much memory as the largest, and would stop at a damaged one.
    """
    if found[0] == '"':
        return "\r"
    # Scraped text is often cut within an emoji, whose other half cannot be printed.
    return str(json.loads(f'"{found[0]}"')).encode(errors="replace").decode().replace("\n", "\r")
