"""The subject `file`: a file's text, or the names in a folder."""

import re
from pathlib import PurePosixPath
from typing import Any

from cleanstage.checks.config import Check
from cleanstage.checks.context import CheckContext
from cleanstage.checks.matching import Edited, Missing, Output
from cleanstage.checks.result import Failure
from cleanstage.errors import CutShort
from cleanstage.guest.paths import segment

# Folders such as conf.d and v1.2 have no extension.
_EXTENSION = re.compile(r"[^/.]\.(?!d$)[A-Za-z]\w*$")


def subject(check: Check, context: CheckContext) -> Any:
    assert check.file is not None
    found = contents(check, context)
    if isinstance(found, Output) and "\0" in found and _bans_text(check):
        raise Failure("expected text, got binary data, which may hide anything. Search it with a `command`")
    if isinstance(found, Output) and (check.extract or "").startswith("$"):
        return _with_earlier_text(found, check.file, context)
    if not isinstance(found, list):
        return found
    if _EXTENSION.search(check.file):
        raise Failure(f"expected a file, got a folder. If a folder is meant, write {check.file}/")
    # An empty folder exists too.
    return Output() if not found and "exists" in check.matchers else found


def _bans_text(check: Check) -> bool:
    return check.not_contains is not None or (check.extract is not None and check.exists is False)


def _with_earlier_text(text: Output, path: str, context: CheckContext) -> Output:
    name = segment(PurePosixPath(path).name)
    for change in context.changes:
        if change.before and change.path.startswith("files/") and change.path.endswith(f"/{name}"):
            edited = Edited(text)
            edited.before = str(change.before.get("content", ""))
            return edited
    return text


def contents(check: Check, context: CheckContext) -> Output | list[str] | Missing:
    answer = context.container.call("inspect.file", path=check.file)
    if "missing" in answer:
        return Missing(answer["missing"])
    if "unreadable" in answer:
        raise Failure(f"it is there, but can't be read: {answer['unreadable']}")
    if "names" in answer:
        return list(answer["names"])
    if answer["cut"] and (check.extract or check.matchers.keys() != {"exists"}):
        raise CutShort(f"{check.file} is too large to read whole", mend="Check it with a `command`.")
    return Output(answer["text"])
