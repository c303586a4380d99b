"""Refuses a regular expression that is malformed, or that would fill the memory as it is compiled."""

import re

MAX_UNROLLED = 1_000_000

_TOKEN = re.compile(
    r"\\[pPN]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^]\\])*+\]|\{(?P<times>\d+)(?:,\d*)?\}|.", re.DOTALL
)


def check_pattern(pattern: str) -> str:
    """Raises `ValueError`, as a model's validator does."""
    import regex

    if "{" in pattern and _unrolled(pattern) > MAX_UNROLLED:
        raise ValueError(f"its repeats stand for more than {MAX_UNROLLED:,} characters. Lower their counts")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _unrolled(pattern: str) -> int:
    """Its length with each `{n}` written out, which is what `regex` compiles, with no timeout."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["times"]:
            last *= max(int(token["times"]) - 1, 0)
        elif token[0] == "(":
            groups.append(last := 0)
        elif token[0] == ")" and len(groups) > 1:
            last = groups.pop()
        else:
            last = 1
        groups[-1] += last
    return sum(groups)
