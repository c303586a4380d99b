"""Gives file and line to a fault that is found after a suite was loaded, by reading the suite again."""

import contextlib

from cleanstage.errors import InputError
from cleanstage.files.document import read_yaml
from cleanstage.suite.loading.task_files import find_tasks
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task

# The suite may have been made in Python, or edited since.
_NOT_THERE = (InputError, LookupError, TypeError)


def suite_error(suite: Suite, cause: str, mend: str, *keys: str | int) -> InputError:
    with contextlib.suppress(*_NOT_THERE):
        return read_yaml(suite.path)[0].error(cause, mend, *keys)
    return InputError(cause, mend=mend, file=suite.path)


def task_error(suite: Suite, task: Task, cause: str, mend: str, *keys: str | int) -> InputError:
    """`keys` lead from the task to the value at fault."""
    with contextlib.suppress(*_NOT_THERE):
        for place in find_tasks(read_yaml(suite.path)[0].at("tasks"), {suite.path: None}):
            if str(place.data["id"]) == task.id:
                return place.error(cause, mend, *keys)
    return InputError(cause, mend=mend, file=suite.path)
