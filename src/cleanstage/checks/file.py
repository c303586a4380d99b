"""The subject `file`: a file's text, or the names in a folder."""

from typing import Any

from cleanstage.checks.result import Failure
from cleanstage.checks.scene import Scene
from cleanstage.errors import CutShort
from cleanstage.suite.checks import Check
from cleanstage.suite.matching import Missing, Output


def subject(check: Check, scene: Scene) -> Any:
    answer = scene.container.call("inspect.file", path=check.file)
    if "missing" in answer:
        return Missing(answer["missing"])
    if "unreadable" in answer:
        raise Failure(f"it is there, but can't be read: {answer['unreadable']}")
    if "names" in answer:
        # An empty folder exists too.
        return answer["names"] or (Output() if "exists" in check.matchers else [])
    if answer["cut"] and (check.extract or check.matchers.keys() != {"exists"}):
        raise CutShort(f"{check.file} is too large to read whole", mend="Check it with a `command`.")
    return Output(answer["text"])
