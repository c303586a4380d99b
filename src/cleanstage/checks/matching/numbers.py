"""Numbers in text: how one may be spelt, and where it begins and ends."""

import re
from decimal import Decimal, InvalidOperation

PLAIN = re.compile(r"(?P<whole>[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.(?P<decimals>\d+))?")
CURRENCY = "[$€£¥₹₩]"

_GROUPS = r"""(?: [1-9]\d{0,2} (?P<separator>[,'\ ]) \d{3} (?:(?P=separator)\d{3}){0,6}
                | [1-9]\d? (?:,\d\d){1,6} ,\d{3} )  # lakhs and crores"""
_GROUPED = re.compile(rf"[-+]? {_GROUPS}" + "\n" + r"(?:\.\d+)?", re.X)
# What a reader takes in as one value, though it is more than a row of digits.
_COMPOUND = re.compile(
    rf"""
      (?<=\d{{4}})-\d\d-\d\d(?!\d)  # a date's year may be asked for alone
    | (?<![\d/])\d\d?/\d\d?(?=/\d\d)/
    | (?<![\d:])(?:[01]?\d|2[0-4])(?::[0-5]\d){{1,2}}(?!\d)
    | (?<![\dA-Za-z\#])(?<!\d[,.:/])(?P<grouped>{_GROUPS}
      )(?!\d|,\d)(?:\.\d+)?
    | \d+(?:\.\d+)+
    | (?<![\w.])\.\d+
    """,
    re.X,
)
_REACH = 64
"""No compound value is longer."""
_CSV_HEADER = re.compile(r'"?[^\W\d][\w "]{0,60}(?:,"?\w[\w "]{0,60})+\r?\n')
_AMONG_FIELDS = re.compile(r"\S,")
_MINUS = re.compile(rf"(?<![A-Za-z\d)%-])-{CURRENCY}?\Z")
_LETTER_BEFORE = re.compile(r"(?<!\\)[A-Za-z]\Z")
_CURRENCY_CODE = re.compile(r"(?<![A-Za-z])(?:USD|EUR|GBP|JPY|CNY|RMB|CHF|INR|CAD|AUD|Rs)\Z")
_CODE_AFTER = re.compile(r"[A-Za-z]{1,8}\d")
_LONGEST_IN_NAME = 3
# Numbers of cards, accounts and telephones are grouped in many ways.
_SHORTEST_ACCOUNT = 10


def read(text: str) -> Decimal | None:
    """The number that the whole text spells."""
    text = text.strip()
    if _GROUPED.fullmatch(text):
        text = re.sub("[,' ]", "", text)
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return None if number.is_snan() else number


def spellings(number: re.Match[str], *, keep_zeros: bool = True) -> str:
    """A pattern for a `PLAIN` number, with or without separators, and with any further zeros.

    With `keep_zeros` all its decimals must be there, as whoever writes 45.50 may be asking for cents.
    """
    digits = number["whole"].replace(",", "")
    whole = re.sub(r"(?<=\d)(?=(?:\d{3}){1,7}$)", "[,' ]?", digits)
    if 5 < len(digits) < 16:
        lakhs = re.sub(r"(?<=\d)(?=(?:\d\d)*\d{3}$)", ",", digits)
        whole = f"(?:{whole}|{lakhs})"
    if len(digits) >= _SHORTEST_ACCOUNT:
        whole = f"(?:{whole}|{'[ -]?'.join(digits)})"
    decimals = number["decimals"] or ""
    if not keep_zeros:
        decimals = decimals.rstrip("0")
    if decimals and digits == "0":
        return rf"(?:0|(?<![\w.]))\.{decimals}0*"
    if decimals:
        return rf"{whole}\.{decimals}0*"
    return rf"{whole}(?:\.0+)?"


def is_inside(text: str, at: int) -> bool:
    """Whether the place lies within one value, such as 1,250 or 2.5 or 11:30."""
    for found in _COMPOUND.finditer(text, max(0, at - _REACH), at + _REACH):
        if found.start() < at < found.end():
            # Among a list's items, only the last can have decimals.
            return not (found["grouped"] and _may_be_list(found) and not _is_at_point(text, at))
    return False


def _is_at_point(text: str, at: int) -> bool:
    return "." in text[at - 1 : at + 1]


def _may_be_list(found: re.Match[str]) -> bool:
    """101,102,103 is as likely three numbers as one, so it holds the three and the one."""
    text, (start, end), separator = found.string, found.span(), found["separator"]
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    groups = re.split("[,' ]", found["grouped"])
    if any(group.startswith("0") for group in groups) or re.search(rf"{CURRENCY}$", before):
        return False
    are_alike = all(len(group) == 3 for group in groups)
    if separator == " ":
        # In "2025-01-12 130" and "A-7 130" the first digits belong to what went before.
        return are_alike or bool(re.fullmatch(r"\w-", before))
    if separator != ",":
        return False
    is_array = before.endswith("[") and after.startswith("]")
    is_field = _AMONG_FIELDS.fullmatch(before) or re.fullmatch(r',[\w"]', after) or _CSV_HEADER.match(text)
    return (are_alike and len(groups) > 2) or is_array or bool(is_field)


def is_negative(text: str, start: int) -> bool:
    """Whether a minus sign stands before the digits at `start`. The hyphen of T-1042 or 10-20 is none."""
    return bool(_MINUS.search(text, max(0, start - 2), start))


def is_in_name(text: str, start: int, end: int) -> bool:
    """Whether a short number is a piece of a name, as the 3 of o3. A long one is not there by chance."""
    if end - start > _LONGEST_IN_NAME:
        return False
    if _CODE_AFTER.match(text, end):
        return True
    is_after_letter = _LETTER_BEFORE.search(text, max(0, start - 1), start)
    return bool(is_after_letter) and not _CURRENCY_CODE.search(text, max(0, start - 3), start)
