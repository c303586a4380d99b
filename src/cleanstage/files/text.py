"""A user's text file, in the encoding that it was saved in, gzipped or not."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from cleanstage.errors import InputError
from cleanstage.files.input_limits import (
    GZIP_RATIO_FROM,
    MAX_GZIP_RATIO,
    MAX_PIECE,
    MAX_SUITE_FILE,
    MAX_WHOLE_SEED,
    MB,
    megabytes,
    too_long,
)

_SAMPLE = 2**22
_SAVE_AS_UTF8 = "Save it as UTF-8 text."
# Nearly any bytes pass for Windows-1252, but no western word has a run of four accents, a byte that it
# leaves undefined, or the pair that UTF-8 makes of an accent or a curly quote.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|\xc3[\xa0-\xbf]|\xe2\x80")


class SizeLimit(NamedTuple):
    """For a file that is read whole."""

    size: int
    mend: str


SUITE_FILE = SizeLimit(MAX_SUITE_FILE, "Split the tasks over several files, and keep data in seeds.")
WHOLE_SEED = SizeLimit(
    MAX_WHOLE_SEED, "Split it. Save a large table as CSV or JSON Lines, which have no limit."
)


class _Unpacked(gzip.GzipFile):
    """Refuses a small file that stands for a huge one, before that fills the memory or the disk."""

    def __init__(self, packed: io.BufferedReader, path: Path) -> None:
        super().__init__(fileobj=packed)
        self._packed, self._path = packed, path

    def read(self, size: int | None = -1) -> bytes:
        return self._checked(super().read(size))

    def read1(self, size: int = -1) -> bytes:
        return self._checked(super().read1(size))

    def _checked(self, data: bytes) -> bytes:
        if self.tell() > max(GZIP_RATIO_FROM, MAX_GZIP_RATIO * self._packed.tell()):
            cause = f"it unpacks to more than the limit of {MAX_GZIP_RATIO} times its size"
            raise InputError(cause, file=self._path, mend="If that is meant, unpack it with gunzip.")
        return data


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedIOBase]:
    try:
        with path.open("rb") as file:
            yield _Unpacked(file, path) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip data is damaged: {error}", file=path, mend="Copy it again.") from None
    except OSError as error:
        cause = f"cannot read it: {error.strerror}"
        raise InputError(cause, file=path, mend="Check the path and its permissions.") from None


def suffix(path: Path) -> str:
    """The extension in lower case, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def decoded(
    file: Any, encoding: str | None = None, *, errors: str = "strict", newline: str | None = None
) -> TextIO:
    """A buffered binary file as text. Without `encoding` it is UTF-8, 16 or 32, as its first bytes say."""
    return io.TextIOWrapper(file, encoding or json.detect_encoding(file.peek(4)), errors, newline)


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """The lines with their ends, one at a time.

    Where the first line ends in CR or CRLF, every end becomes LF. In other files a CR is data.
    """
    with open_bytes(path) as file:
        head = file.read(_SAMPLE)
        encoding = encoding or _encoding(head, path)
        first = head[:65536].decode(encoding, "replace").partition("\n")[0]
        file.seek(0)
        number = 0
        with decoded(file, encoding, newline=None if "\r" in first else "\n") as text:
            try:
                for number, line in enumerate(iter(partial(text.readline, MAX_PIECE + 1), ""), 1):
                    if len(line) > MAX_PIECE:
                        raise too_long("line", path, number)
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError:
                cause = f"it starts as {encoding}, but does not go on so after line {number}"
                raise InputError(cause, file=path, mend=_SAVE_AS_UTF8) from None


def check_size(path: Path, limit: SizeLimit = SUITE_FILE) -> None:
    """For a file that is about to be read whole. It is measured by reading, as it may be gzipped."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError("this is not a file", mend="Check the path.", file=path)
    size = 0
    with open_bytes(path) as file:
        while chunk := file.read(MB):
            size += len(chunk)
            if size > limit.size:
                cause = f"the file is larger than the limit of {megabytes(limit.size)}"
                raise InputError(cause, file=path, mend=limit.mend)


def check_seed_size(path: Path) -> None:
    check_size(path, WHOLE_SEED)


def read_text(path: Path, limit: SizeLimit = SUITE_FILE) -> str:
    check_size(path, limit)
    # A list of short lines would take many times the text's own memory.
    text = io.StringIO(newline="")
    text.writelines(read_lines(path))
    return text.getvalue()


def _encoding(head: bytes, path: Path) -> str:
    if len(head) == _SAMPLE and b"\0" not in head:
        # A sample must not end inside a character.
        head = head.rpartition(b"\n")[0]
    if b"\0" not in head and head.decode(errors="ignore").encode() == head:
        # Spares most files the imports.
        return "utf-8"
    import logging

    from bs4.dammit import UnicodeDammit

    # A fixed order, as a statistical guess misreads short files that are valid UTF-8.
    order = [json.detect_encoding(head), "cp1252"]
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    encoding = UnicodeDammit(head, user_encodings=order).original_encoding or "utf-8"
    if not encoding.startswith("utf") and (odd := _NOT_WESTERN.search(head)):
        cause = "it is no text in one of UTF-8, UTF-16 and Windows-1252"
        raise InputError(cause, file=path, line=1 + head.count(b"\n", 0, odd.start()), mend=_SAVE_AS_UTF8)
    return encoding
