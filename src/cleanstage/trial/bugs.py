"""What a record says of a bug in cleanstage itself. Secrets are taken out with the rest of the record's."""

import traceback
from collections.abc import Iterable
from pathlib import Path

LOG = "traceback"
"""The name of the record's log that holds them."""

_PACKAGE = Path(__file__).parent.parent


def describe(bug: Exception) -> str:
    return (
        f"a bug in cleanstage itself{_place(bug)}: {type(bug).__name__}: {bug}\n"
        f"Mend: Report it, with the trial's `{LOG}` log, which `cleanstage show RUN TRIAL` prints."
    )


def tracebacks(bugs: Iterable[Exception]) -> str:
    return "\n".join("".join(traceback.format_exception(bug)) for bug in bugs)


def _place(bug: Exception) -> str:
    """The last line of our own that ran. The error may come from a library that it called."""
    for frame in reversed(traceback.extract_tb(bug.__traceback__)):
        file = Path(frame.filename)
        if file.is_relative_to(_PACKAGE):
            return f", at {file.relative_to(_PACKAGE.parent).as_posix()}:{frame.lineno} in {frame.name}"
    return ""
