"""Calls a Python check's function in its process, and answers what it reads of the trial."""

import time
from pathlib import Path
from typing import Any

from cleanstage.checks.command import CommandCheck
from cleanstage.checks.context import CheckContext
from cleanstage.checks.file import FileCheck
from cleanstage.checks.memory import MemoryCheck
from cleanstage.checks.python.process import MAX_PRINTED, CheckProcess, process_for
from cleanstage.checks.python.worker import Broken, Call, Reached, Read, ReadFailed, Verdict
from cleanstage.checks.reply import ReplyCheck
from cleanstage.checks.result import Failure, Match
from cleanstage.checks.sql.check import SqlCheck
from cleanstage.checks.subjects import Missing, Output
from cleanstage.errors import CleanstageError, CutShort, ScorerError
from cleanstage.files import content
from cleanstage.stores.changes import Change

# A function may run several queries and commands, each for as long as one check may take.
TIMES_A_COMMAND = 5
LEAST_SECONDS = 600


def call_function(path: Path, name: str, context: CheckContext) -> Match:
    call = Call(path, content.only_file(context.assets[path]), name, context.task_id, dict(context.task_vars))
    with process_for(path.parent) as process:
        try:
            outcome = _call(process, call, context)
        finally:
            if printed := process.take_printed():
                log = f"check:{name}"
                context.logs[log] = (context.logs.get(log, "") + printed)[-MAX_PRINTED:]
    if isinstance(outcome, ReadFailed):
        raise outcome.error
    if isinstance(outcome, Broken):
        raise ScorerError(outcome.cause, file=path, line=outcome.line, mend=outcome.mend)
    return Match(outcome.passed, outcome.detail)


def _call(process: CheckProcess, call: Call, context: CheckContext) -> Verdict | Broken | ReadFailed:
    seconds = max(LEAST_SECONDS, TIMES_A_COMMAND * context.seconds)
    deadline = time.monotonic() + seconds
    process.send(call)
    try:
        while isinstance(message := process.receive(deadline), Read):
            process.send(_answer(message, context))
        process.note_loaded(process.receive(deadline))
    except TimeoutError:
        reached = process.interrupt()
        raise CutShort(
            f"{call.function} did not return in {seconds:g} seconds",
            file=call.path,
            line=reached.line if isinstance(reached, Reached) else None,
            mend="Look for a loop or a wait that never ends. If it is only slow, raise "
            f"`limits.command_seconds`: a function gets {TIMES_A_COMMAND} times as long.",
        ) from None
    except EOFError:
        raise ScorerError(
            f"the process of {call.function} {process.ending()} before it gave a verdict",
            file=call.path,
            mend="Have it return True, False or (passed, detail). What it printed is in the trial's logs.",
        ) from None
    outcome: Verdict | Broken | ReadFailed = message
    return outcome


def _answer(read: Read, context: CheckContext) -> Any:
    """An error is an answer too, which the function may catch."""
    try:
        value = _value(read, context)
    except (Failure, CleanstageError) as error:
        return error
    except ValueError as error:  # an argument that no check may have
        return ValueError(str(error))
    if isinstance(value, Missing):
        return None
    # Plain values spare the process the import of our own types.
    return str(value) if isinstance(value, Output) else value


def _value(read: Read, context: CheckContext) -> Any:
    match read:
        case Read("sql", (query, db)):
            return list(SqlCheck(sql=query, db=db, exists=True).subject(context))
        case Read("file", (path,)):
            return FileCheck(file=path, equals=None).contents(context)
        case Read("memory", (key,)):
            return MemoryCheck(memory=key, equals=None).subject(context)
        case Read("command", (line,)):
            return CommandCheck(command=line, equals=None).subject(context)
        case Read("reply", ()):
            return ReplyCheck(reply="last", equals=None).subject(context)
        case Read("changes", ()):
            return _changes(context)
    return list(context.transcript)


def _changes(context: CheckContext) -> list[Change]:
    changes = list(context.changes.judged())
    if any(change.is_summary for change in changes):
        raise CutShort("there are too many new rows to list in `changes`", mend="Read them with `trial.sql`.")
    return changes
