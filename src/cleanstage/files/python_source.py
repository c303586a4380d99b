"""Parses a user's Python file without running it."""

import ast
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.files.content import unreadable
from cleanstage.files.text import check_size


def parse_python(file: Path) -> ast.Module:
    check_size(file)
    try:
        return ast.parse(file.read_bytes())
    except OSError as error:
        raise unreadable(error) from None
    except (SyntaxError, ValueError) as error:
        cause, line = f"not valid Python: {getattr(error, 'msg', error)}", getattr(error, "lineno", None)
        raise InputError(cause, mend="Correct it, and save it as UTF-8.", file=file, line=line) from None
    except (RecursionError, MemoryError):
        # The parser reports a full stack as either, and names no line.
        cause = "an expression is nested deeper than the limit of Python's parser"
        raise InputError(
            cause, mend="Split the longest one, or read its data from a file.", file=file
        ) from None
