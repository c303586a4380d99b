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
from typing import Any

from cleanstage.errors import InputError
from cleanstage.files.text import decoded

BLOCK = 400_000
# Each block is followed by the start of the next, so a passage that straddles two is seen whole.
LOOK_AHEAD = 20_000

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
# A string may hold JSON itself, as a tool call's arguments do. Any other is unescaped just once, or
# the \t of \times would be taken for a tab.
_INNER_JSON = r'[\[{](?:[ \[{]|\\[nrt])*+\\"(?:[^"\\\n]|\\.)*+'
_JSON_SYNTAX = re.compile(f'(?P<escapes>{_ESCAPES.pattern})|"(?P<inner>{_INNER_JSON})?')
_DEEPEST = 8
_CODES = re.compile(r"(?<!\\)(?:\\++u[0-9a-fA-F]{4})+")


class NotText(InputError):
    pass


@dataclass(frozen=True)
class Block:
    text: str
    line: int = 1
    own: int | None = None
    """How much of `text` is not the start of the next block."""
    is_garbled: bool = False
    """Some bytes of the file so far were not of its encoding."""


def blocks(path: Path) -> Iterator[Block]:
    pending, line, is_garbled = "", 1, False
    for piece in _pieces(path):
        readable = _printable(piece)
        is_garbled = is_garbled or readable != piece
        pending += unicodedata.normalize("NFKC", readable)
        if len(pending) >= BLOCK + LOOK_AHEAD:
            cut = _last_gap(pending, len(pending) - LOOK_AHEAD)
            yield Block(pending, line, cut, is_garbled)
            line += pending.count("\n", 0, cut)
            pending = pending[cut:]
    yield Block(pending, line, None, is_garbled)


def _last_gap(text: str, end: int) -> int:
    return text.rfind("\n", end // 2, end) + 1 or text.rfind(" ", end // 2, end) + 1 or end


def _pieces(path: Path) -> Iterator[str]:
    """Bytes that are not of the file's encoding come as lone surrogates."""
    opener = _OPENERS.get(path.suffix.lower())
    is_json = Path(path.stem if opener else path).suffix.lower() in (".jsonl", ".ndjson", ".json")
    mend = "Give Unicode text or JSONL, plain or as .gz, .bz2 or .xz."
    not_text = NotText("this is not Unicode text", file=path, mend=mend)
    try:
        with (opener or open)(path, "rb") as raw:
            file = decoded(raw, errors="surrogateescape")
            first = True
            while piece := file.read(BLOCK) + file.readline(LOOK_AHEAD):
                if first and "\0" in piece[:4096]:
                    raise not_text
                first = False
                yield without_codes(_without_json(piece) if is_json else piece)
    except UnicodeError:
        raise not_text from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot read it: {cause}", file=path, mend="Check that the file is whole."
        ) from None


def _without_json(text: str, depth: int = 0) -> str:
    """Sets each JSON string apart by a carriage return, which ends a line of text but no line of the file.

    Parsing whole records would need as much memory as the largest, and would stop at a damaged one.
    """

    def replace(found: re.Match[str]) -> str:
        if found["escapes"]:
            return _unescaped(found["escapes"])
        inner = _ESCAPES.sub(lambda escapes: _unescaped(escapes[0]), found["inner"] or "")
        if inner and depth < _DEEPEST:
            inner = _without_json(inner, depth + 1)
        return f"\r{inner}"

    return _JSON_SYNTAX.sub(replace, text)


def without_codes(text: str) -> str:
    """Spells out characters that are given by their codes, as in JSON that a log or a message quotes."""
    if "\\u" not in text:
        return text
    return _CODES.sub(lambda codes: _unescaped(re.sub(r"\\+", r"\\", codes[0])), text)


def _unescaped(escapes: str) -> str:
    # Scraped text is often cut within an emoji, whose other half cannot be printed.
    return _printable(json.loads(f'"{escapes}"')).replace("\n", "\r")


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
