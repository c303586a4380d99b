"""Made-up values in the shape of real ones, so that they still fit a column's type and constraints."""

import hashlib
import json
import re
import secrets
import string
from collections.abc import Iterable

from cleanstage.files.privacy.credentials import is_credential_name

_HEX = re.compile(r"[0-9a-f-]+")
_ARRAY_ELEMENT = re.compile(r'"(?:[^"\\]|\\.)*"|[^{},"]+', re.DOTALL)
_JSON_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*")(?P<colon>\s*:)?|[{}\[\]]')
# How a password was hashed is no secret, and a login needs it to answer "wrong password".
_HASH_SCHEME = re.compile(r"\$2[abxy]\$\d\d\$|\$argon2\w+\$v=\d+\$[^$]*\$|pbkdf2_\w+\$\d+\$")
# Two longer values are too unlikely to get one look-alike for it to be worth remembering them.
_SHORT = 14


class Lookalikes:
    """Equal values get equal look-alikes, and others differ, so keys still join and stay unique."""

    def __init__(self, public: Iterable[str] = ()) -> None:
        """`public` are the strings that constraints spell out. A value keeps what it starts with of them."""
        self._public = sorted(public, key=len, reverse=True)
        # Never stored, so nobody can test a guess at a password against its look-alike.
        self._key = secrets.token_bytes(32)
        self._short: dict[str, str] = {}
        self._taken: set[str] = set()

    def text(self, value: str) -> str:
        if len(value) > _SHORT:
            return self._draw(value, 0)
        if value not in self._short:
            for attempt in range(1000):
                made = self._draw(value, attempt)
                if made != value and made not in self._taken:
                    break
            self._short[value] = made
            self._taken.add(made)
        return self._short[value]

    def bytea(self, value: str) -> str:
        return "\\x" + self._noise(value, 0, (len(value) - 2) // 2).hex()

    def array(self, value: str) -> str:
        def element(found: re.Match[str]) -> str:
            return found[0] if found[0] == "NULL" else self.text(found[0])

        bounds, brace, elements = value.partition("{")
        return bounds + brace + _ARRAY_ELEMENT.sub(element, elements)

    def json(self, value: str, *, whole: bool = True) -> str:
        """Replaces every string, or only those under a credential's name. The rest keeps its spelling."""
        # For each open object or list: whether all in it is secret.
        enclosing = [whole]
        is_secret = whole

        def token(found: re.Match[str]) -> str:
            nonlocal is_secret
            if found[0] in "{[":
                enclosing.append(is_secret)
            elif found[0] in "}]":
                enclosing.pop()
                is_secret = enclosing[-1]
            elif found["colon"]:
                is_secret = enclosing[-1] or is_credential_name(json.loads(found["string"]))
            elif is_secret:
                return json.dumps(self.text(json.loads(found["string"])))
            return found[0]

        return _JSON_TOKEN.sub(token, value)

    def _draw(self, value: str, attempt: int) -> str:
        kept = next((start for start in self._public if value.startswith(start)), "")
        scheme = _HASH_SCHEME.match(value)
        if scheme:
            kept = max(kept, scheme[0], key=len)
        rest = value[len(kept) :]
        is_hex = bool(_HEX.fullmatch(rest.lower()))
        noise = self._noise(value, attempt, len(rest))
        return kept + "".join(_like(old, byte, is_hex) for old, byte in zip(rest, noise, strict=True))

    def _noise(self, value: str, attempt: int, size: int) -> bytes:
        seed = self._key + f"{attempt}:{value}".encode(errors="surrogatepass")
        return hashlib.shake_256(seed).digest(size)


def _like(character: str, byte: int, is_hex: bool) -> str:
    if character.isascii() and not character.isalnum():
        return character
    if character.isdigit():
        return string.digits[byte % 10]
    letter = string.ascii_lowercase[byte % (6 if is_hex else 26)]
    return letter.upper() if character.isupper() else letter
