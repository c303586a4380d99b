"""The one document that `--json` puts on stdout: a result, or why there is none."""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from cleanstage.errors import CleanstageError
from cleanstage.report.text import CI_COMMAND

# JSON escapes the first 32 control codes by itself. A terminal acts on these too.
_CONTROL_CODE = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_begun = False


def print_json(document: Any) -> None:
    _write(_encoded(document, indent=2) + "\n")


def print_with_list(head: Mapping[str, Any], key: str, entries: Iterable[Any]) -> None:
    """Writes the list under `key` an entry at a time, so that a long one is never in memory."""
    _write(_encoded(head, indent=2).removesuffix("\n}") + f',\n  "{key}": [')
    for number, entry in enumerate(entries):
        _write(f"{',' * bool(number)}\n    {_encoded(entry)}")
    _write("\n  ]\n}\n")


def print_error(error: CleanstageError) -> None:
    """Prints nothing after a result, as when a file for CI could not be written."""
    if not _begun:
        place = {"file": error.file and str(error.file), "line": error.line}
        print_json({"ok": False, "error": place | {"cause": error.cause, "mend": error.mend}})


def _encoded(value: Any, indent: int | None = None) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, indent=indent, default=_plain, allow_nan=False)
    except ValueError:
        # JSON has no NaN or Infinity, and most readers refuse the whole document for one.
        return _encoded(json.loads(json.dumps(value, default=_plain), parse_constant=str), indent)


def _plain(value: object) -> str:
    from cleanstage.runs.files import plain

    return plain(value)


def _write(text: str) -> None:
    """In UTF-8, whatever the locale. What a terminal or a CI runner would act on is written as an escape."""
    global _begun
    _begun = True
    text = _CONTROL_CODE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    text = CI_COMMAND.sub(lambda found: found[0].replace("#", "\\u0023"), text)
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()
