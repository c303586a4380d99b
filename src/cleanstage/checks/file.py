"""The subject `file`: a file's text, or the names in a folder."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from cleanstage.checks.check import SubjectCheck
from cleanstage.checks.result import Failure
from cleanstage.checks.subjects import Edited, Missing, Output
from cleanstage.errors import CutShort
from cleanstage.files.fields import Text
from cleanstage.guest.paths import segment

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext

# Folders such as conf.d and v1.2 have no extension.
_EXTENSION = re.compile(r"[^/.]\.(?!d$)[A-Za-z]\w*$")


class FileCheck(SubjectCheck):
    kind = "file"

    file: Text

    def subject(self, context: CheckContext) -> Any:
        found = self.contents(context)
        if isinstance(found, Output) and "\0" in found and self._bans_text():
            raise Failure(
                "expected text, got binary data, which may hide anything. Search it with a `command`"
            )
        if isinstance(found, Output) and (self.extract or "").startswith("$"):
            return _with_earlier_text(found, self.file, context)
        if not isinstance(found, list):
            return found
        if _EXTENSION.search(self.file):
            raise Failure(f"expected a file, got a folder. If a folder is meant, write {self.file}/")
        # An empty folder exists too.
        return Output() if not found and "exists" in self.matchers else found

    def contents(self, context: CheckContext) -> Output | list[str] | Missing:
        from cleanstage.container.guest.inspect import FolderNames, MissingFile, UnreadableFile

        found = context.container.guest.inspect.file(self.file)
        if isinstance(found, MissingFile):
            return Missing(found.why)
        if isinstance(found, UnreadableFile):
            raise Failure(f"it is there, but can't be read: {found.why}")
        if isinstance(found, FolderNames):
            return found.names
        if found.cut and (self.extract or self.matchers.keys() != {"exists"}):
            raise CutShort(f"{self.file} is too large to read whole", mend="Check it with a `command`.")
        return Output(found.text)

    def _bans_text(self) -> bool:
        return self.not_contains is not None or (self.extract is not None and self.exists is False)


def _with_earlier_text(text: Output, path: str, context: CheckContext) -> Output:
    name = segment(PurePosixPath(path).name)
    for change in context.changes:
        if change.before and change.store.holds_files and change.path.endswith(f"/{name}"):
            edited = Edited(text)
            edited.before = str(change.before.get("content", ""))
            return edited
    return text
