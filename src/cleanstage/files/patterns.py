"""Regular expressions: refusing one that is malformed or would fill the memory, and how one reads text."""

import importlib
import re
from typing import Any

MAX_UNROLLED = 1_000_000

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD_BREAKS = {
    r"\b": rf"(?:\b|(?<={_UNSPACED})|(?={_UNSPACED}))",
    r"\B": rf"(?:\B(?<!{_UNSPACED})(?!{_UNSPACED}))",
}
# Sets and comments are passed over whole, as \b is no word break there.
_ESCAPE = re.compile(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^]\\])*+\]|\(\?#[^)]*+\)", re.DOTALL)
_BY_CODE = re.compile(r"\\[xuUN]|\[\^? -~|(?i:[{:]ascii)")


def with_word_breaks(pattern: str) -> str:
    """In a script that has no spaces, a word may end after any character."""
    return _ESCAPE.sub(lambda found: _WORD_BREAKS.get(found[0], found[0]), pattern)


def names_typography(pattern: str) -> bool:
    """Whether it names characters by their codes, and so must see the text as it was written."""
    return bool(_BY_CODE.search(pattern))


def check_pattern(pattern: str) -> str:
    """Raises `ValueError`, as a model's validator does."""
    import regex

    try:
        for variant in dict.fromkeys([pattern, with_word_breaks(pattern)]):
            if _unrolled(_parse(variant)) > MAX_UNROLLED:
                cause = f"its repeats stand for more than {MAX_UNROLLED:,} characters. Lower their counts"
                raise ValueError(cause)
            regex.compile(variant)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _parse(pattern: str) -> Any:
    """The library's own parse tree. It has no public one, and any second parser can be fooled."""
    import regex

    core = importlib.import_module("regex._regex_core")
    flags = 0
    while True:
        source = core.Source(pattern)
        info = core.Info(flags, source.char_type, {})
        info.guess_encoding = regex.UNICODE
        source.ignore_space = bool(info.flags & regex.VERBOSE)
        try:
            return core._parse_pattern(source, info)
        except core._UnscopedFlagSet:
            # A flag in the middle of the pattern applies to all of it.
            flags = info.global_flags


def _unrolled(node: Any) -> int:
    """Its size with each repeat's least count written out, which `regex` compiles with no timeout."""
    children = [getattr(node, name, None) for name in ("subpattern", "yes_item", "no_item")]
    children += [*getattr(node, "items", ()), *getattr(node, "branches", ())]
    size = max(1, sum(_unrolled(child) for child in children if child is not None))
    copies: int = getattr(node, "min_count", 0) + 1
    return size * copies
