"""Text from agents, made safe to put in a file that another program reads."""

import re

# Control codes, bidirectional overrides, and what neither UTF-8 nor XML can hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

# What a CI runner obeys in a log: GitHub's `::` at the start of a line, and `##[`, `##vso[` and
# `##teamcity[` anywhere. Each match ends where a backslash breaks the command. A runner's comparison of
# strings may skip invisible characters, so any symbol beyond ASCII may stand in between.
_SKIPPED = r"[^\x00-\x7f\w]*+"
CI_COMMAND = re.compile(rf"#{_SKIPPED}#{_SKIPPED}(?:vso|teamcity)?(?=\[)", re.IGNORECASE)
_CI_COMMAND_OR_LINE = re.compile(
    rf"(?:^|(?<=\r))(?:[^\S\r\n]|[^\x00-\x7f\w])*+:{_SKIPPED}(?=:)|{CI_COMMAND.pattern}",
    re.MULTILINE | re.IGNORECASE,
)


def visible(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def without_ci_commands(text: str) -> str:
    return _CI_COMMAND_OR_LINE.sub(r"\g<0>\\", text)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"
