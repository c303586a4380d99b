"""Reads the messages that a mailbox starts with: .eml files, an mbox, or a table of them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.files.content import walk
from cleanstage.files.explain import suggest
from cleanstage.files.input_limits import MAX_MESSAGE, megabytes
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.tables import TABLE_SUFFIXES, fold, read_table
from cleanstage.files.text import check_seed_size, open_bytes, suffix

_FIELDS = ("from", "to", "cc", "bcc", "subject", "body", "date", "folder")
_MEND = "Seed .eml files, an mbox, or a table with the columns from, to, subject and body."


def read(seed: Path, private_paths: PrivatePaths) -> Iterator[dict[str, Any]]:
    """Each message's fields, or its bytes as Latin-1 under `raw`, which the guest parses."""
    files = [(name, path) for name, path in walk(seed, private_paths=private_paths) if path.is_file()]
    for name, path in sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file[0])):
        if seed.is_dir() and re.search(r"(^|/)\.", name):
            continue
        if suffix(path) in TABLE_SUFFIXES:
            yield from _table(path)
            continue
        check_seed_size(path)
        with open_bytes(path) as file:
            data = file.read().removeprefix(b"\xef\xbb\xbf").lstrip()
        for raw in _mbox(data) if data.startswith(b"From ") else [data]:
            if not re.search(rb"(?im)^from:", re.split(rb"\r?\n\r?\n", raw, maxsplit=1)[0]):
                raise InputError("this is no message: it has no From: header", file=path, mend=_MEND)
            if len(raw) > MAX_MESSAGE:
                cause = f"a message is over {megabytes(MAX_MESSAGE)}"
                raise InputError(cause, file=path, mend="Remove its attachments.")
            yield {"raw": raw.decode("latin-1")}


def _mbox(data: bytes) -> list[bytes]:
    messages = re.split(rb"(?:\A|(?<=\n))From \S+ [^\n]*\d\d:\d\d[^\n]*\n", data)
    return [re.sub(rb"(?m)^>(>*From )", rb"\1", message) for message in messages if message]


def _table(path: Path) -> Iterator[dict[str, Any]]:
    table = read_table(path, _FIELDS)
    for column in table.columns:
        if fold(column) not in _FIELDS:
            cause = f"a message has no field {column!r}"
            raise InputError(cause, file=path, line=table.header_line, mend=suggest(column, _FIELDS))
    for line, record in table.records():
        given = {fold(name): value for name, value in record.items() if value not in (None, "")}
        if "@" not in str(given.get("from", "")):
            raise InputError(
                "this message has no address under `from`", file=path, line=line, mend="Add one."
            )
        lists = {name: given.pop(name, []) for name in ("to", "cc", "bcc")}
        message: dict[str, Any] = {name: str(value) for name, value in given.items()}
        message["folder"] = message.get("folder", "inbox").strip().lower()
        yield message | {
            name: list(map(str, to if isinstance(to, list) else [to])) for name, to in lists.items()
        }
