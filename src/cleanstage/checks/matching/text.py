"""Text without its typography, and finding one text in another."""

import re
import time
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from cleanstage.checks.matching import numbers, times
from cleanstage.errors import CutShort
from cleanstage.files.patterns import names_typography, with_word_breaks

if TYPE_CHECKING:
    import regex

SEARCH_SECONDS = 30

_INVISIBLE = re.compile("[\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufe00-\ufe0f\ufeff]")
_MARKS = {
    "'": "\u2018\u2019\u201a\u201b\u02bc",
    '"': "\u201c\u201d\u201e\u201f\xab\xbb",
    "-": "\u2010\u2011\u2012\u2013\u2212",
}
_PLAIN_MARKS = {ord(mark): simple for simple, marks in _MARKS.items() for mark in marks}
# An em dash before a number is punctuation, and must not turn into a minus sign.
_LONG_DASH = re.compile(rf"(?<=[A-Za-z0-9])[\u2014\u2015]|[\u2014\u2015](?!{numbers.CURRENCY}?\d)")
# Between ASCII digits, a Chinese comma ends a clause and groups no thousands.
_CLAUSE_COMMA = re.compile("(?<=[0-9])\uff0c(?=[0-9])")
# NFKC would make 102 of ten squared, so it is kept from raised, lowered and circled digits and fractions.
_NO_SMALL_DIGITS = re.compile("[^\xb2\xb3\xb9\xbc-\xbe\u2070-\u2089\u2150-\u215f\u2460-\u249b]+")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
_PERCENT = re.compile(" ?%")
_DIGITS = re.compile(r"\d+(?:[.,:/-]\d+)*")
# Only in scripts with capitals do spaces reliably show where a word begins. In JSON, \n ends a line.
_WORD_START = r"(?:(?<![\p{Lu}\p{Ll}])|(?<=\p{Ll})(?=\p{Lu})|(?<=\\[nrt]))"
_ADDRESS = re.compile(r"[A-Za-z0-9][\w.+-]*@[\w-]+(?:\.[\w-]+)+", re.ASCII)
# A dot joins the names of jo.ann@, but an escape such as \n or %20 is no part of the address after it.
_ADDRESS_START = r"(?:(?<![A-Za-z0-9][._+]?)|(?<=\\[nrt]|%[0-9A-F]{2}))"
# A domain goes on in x.org.uk and x.org-mail.net, but not in a file's suffix or in the next sentence.
_NO_DOMAIN = r"(?:(?i:txt|json|csv|eml|pdf|html|vcf)|[A-Z][a-z]*)(?![A-Za-z0-9]|\.[A-Za-z0-9])"
_ADDRESS_END = rf"(?![A-Za-z0-9]|-[A-Za-z0-9-]+\.[a-z]|\.(?!{_NO_DOMAIN})[A-Za-z0-9])"
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,3}|`)(?=\S)(.{1,200}?)(?<=\S)\1(?![\w*])")
_GAP = re.compile(r"[ \t]++(?:\r?\n[ \t]*+)?|\r?\n[ \t]*+")


def plain(text: str, *, keep_invisible: bool = False) -> str:
    """The text in one Unicode form, with a keyboard's quotes, dashes, spaces and digits."""
    if text.isascii():
        return text
    if not keep_invisible:
        text = _INVISIBLE.sub("", text)
    text = _CLAUSE_COMMA.sub(", ", text)
    text = _NO_SMALL_DIGITS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    return _LONG_DASH.sub("-", text.translate(_PLAIN_MARKS))


def as_read(reply: str) -> str:
    """The reply as Markdown shows it: without the marks of emphasis and code, and with its lines joined."""
    return _GAP.sub(" ", _EMPHASIS.sub(r"\2", reply))


def as_searched(pattern: str, text: str) -> tuple[str, str]:
    """A regular expression reads `plain` text, unless it asks for typography itself."""
    if text.isascii():
        return pattern, text
    if plain(pattern) == pattern and not names_typography(pattern):
        text = plain(text)
    return with_word_breaks(pattern), text


def has_part(text: str, part: str, ignore_case: bool = False) -> bool:
    if part != plain(part) and not any(character.isalnum() for character in part):
        # A lone dash, quote or invisible character is asked for because of its typography.
        return part in text
    return next(spans(plain(text), part, ignore_case), None) is not None


def spans(text: str, part: str, ignore_case: bool = False) -> Iterator[tuple[int, int]]:
    """Where the part stands in a `plain` text: not from the middle of a word, and not within a number."""
    sought = _sought(part, ignore_case)
    deadline = time.monotonic() + SEARCH_SECONDS
    for found in sought.pattern.finditer(text, overlapped=True):
        if sought.stands_alone(text, *found.span()):
            yield found.span()
        elif time.monotonic() > deadline:
            cause = f"looking for {part!r:.80} took more than {SEARCH_SECONDS} seconds"
            raise CutShort(cause, mend="Narrow the subject with `extract`.")
    if sought.moment:
        for written in times.WRITTEN.finditer(text):
            if times.moment(written[0]) == sought.moment:
                yield written.span()


class _Sought(NamedTuple):
    pattern: "regex.Pattern[str]"
    starts_with_number: bool
    ends_with_number: bool
    is_negative: bool
    moment: str | None

    def stands_alone(self, text: str, start: int, end: int) -> bool:
        if self.ends_with_number and numbers.is_inside(text, end):
            return False
        if self.is_negative:
            return numbers.is_negative(text, start + 1)
        if not self.starts_with_number:
            return True
        if self.ends_with_number and numbers.is_in_name(text, start, end):
            return False
        return not numbers.is_inside(text, start) and not numbers.is_negative(text, start)


@lru_cache(maxsize=1024)
def _sought(part: str, ignore_case: bool) -> _Sought:
    import regex

    part = plain(part)
    if _ADDRESS.fullmatch(part):
        address = regex.compile(f"{_ADDRESS_START}(?i:{regex.escape(part)}){_ADDRESS_END}")
        return _Sought(address, False, False, False, None)
    is_negative = bool(re.match(r"-\d", part))
    pieces, done = [], 0
    if is_negative:
        pieces, done = [f"-{numbers.CURRENCY}?"], 1
    edges: set[int] = set()
    for digits in _DIGITS.finditer(part):
        number = numbers.PLAIN.fullmatch(digits[0])
        is_in_code = re.search(r"[A-Za-z][-_]?\Z", part[max(0, digits.start() - 2) : digits.start()])
        if number and not is_in_code:
            pieces.append(regex.escape(part[done : digits.start()]))
            edges.update(digits.span())
            percent = _PERCENT.match(part, digits.end())
            if percent:
                pieces.append(numbers.spellings(number, keep_zeros=False) + _PERCENT.pattern)
                done = percent.end()
            else:
                pieces.append(numbers.spellings(number))
                done = digits.end()
    pattern = "".join([*pieces, regex.escape(part[done:])])
    if ignore_case:
        pattern = f"(?fi:{pattern})"
    # A code such as hunter2 is no ending of another word, so it counts wherever it stands.
    if regex.match(r"[\p{Lu}\p{Ll}]++(?!\d)", part):
        pattern = _WORD_START + pattern
    if part[:1].isdecimal():
        pattern = rf"(?<!\d){pattern}"
    if part[-1:].isdecimal():
        pattern += r"(?!\d)"
    return _Sought(regex.compile(pattern), 0 in edges, len(part) in edges, is_negative, times.moment(part))
