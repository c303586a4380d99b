"""Takes secrets out of text and records, and puts them back for a replay."""

import base64
import bisect
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

Value = TypeVar("Value")

KEY_LABEL = "[key]"
CUT_LABEL = "[secret]"

_SHORTEST = 6
# A shorter secret may be part of a longer word by chance.
_SHORTEST_INSIDE_A_WORD = 12
_SHORTEST_CUT = 8
_MOST_SEARCHED_ONE_BY_ONE = 100
_PLACEHOLDERS = frozenset(
    {"postgres", "postgresql", "payments", "password", "changeme", "localhost", "redacted", "required"}
)
_LABEL = re.compile(r"\[secret:[^\s\[\]]+\]")
# The fields of a record that are ours, and that readers look up.
_NEVER_SECRET = frozenset({"id", "task", "agent", "status", "stop_reason", "role", "kind", "api", "fault"})


class Secret(NamedTuple):
    value: str
    name: str | None
    """Of its variable or column. A model's key has none."""
    in_world: bool = True
    """Whether the world holds it. Only then may a replay put it back."""


def is_distinctive(value: str) -> bool:
    """Whether a text that holds this value most likely means the secret."""
    if len(value) < _SHORTEST or value.lower() in _PLACEHOLDERS or not value.strip("*x0"):
        return False
    if value.isdigit():
        return len(value) >= _SHORTEST_INSIDE_A_WORD
    return len(value) >= 8 or not value.isalpha()


class Redactor:
    """Each secret gets a label of its own, so that two texts are equal afterwards only if they were before.

    A label says where the secret is from. It is no digest, from which a weak password could be guessed.
    """

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self._labels: dict[str, str] = {}
        self._values: dict[str, str] = {}
        seen: Counter[str] = Counter()
        for secret in secrets:
            if secret.value in self._labels or not is_distinctive(secret.value):
                continue
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", secret.name or "")[:80]
            seen[name] += 1
            if seen[name] > 1:
                name += f"#{seen[name]}"
            for suffix, spelling in _spellings(secret.value):
                if spelling in self._labels:
                    continue
                label = KEY_LABEL if secret.name is None else f"[secret:{name}{suffix}]"
                self._labels[spelling] = label
                if secret.name is not None and secret.in_world:
                    self._values[label] = spelling
        self._sorted = sorted(self._labels)
        self._heads = {value[:_SHORTEST] for value in self._labels}
        self._longest = max(map(len, self._labels), default=0)

    def __bool__(self) -> bool:
        return bool(self._labels)

    @property
    def can_restore(self) -> bool:
        return bool(self._values)

    def redact(self, value: Value) -> Value:
        """A copy of a text, a model or plain data. What holds no secret is not copied."""
        return map_texts(value, self._redact_text) if self._labels else value

    def restore(self, value: Value) -> Value:
        return map_texts(value, self._restore_text) if self._values else value

    def _restore_text(self, text: str) -> str:
        return _LABEL.sub(lambda found: self._values.get(found[0], found[0]), text)

    def _redact_text(self, text: str) -> str:
        parts, done = [], 0
        for start in self._starts(text):
            if start < done:
                continue
            length, label = self._secret_at(text, start)
            if length:
                parts += [text[done:start], label]
                done = start + length
        return "".join([*parts, text[done:]]) if parts else text

    def _starts(self, text: str) -> list[int]:
        """Where a secret may begin. The time does not grow with their number, which may be a million."""
        heads = self._heads
        if len(heads) > _MOST_SEARCHED_ONE_BY_ONE:
            return [at for at in range(len(text) - _SHORTEST + 1) if text[at : at + _SHORTEST] in heads]
        starts = []
        for head in heads:
            at = text.find(head)
            while at >= 0:
                starts.append(at)
                at = text.find(head, at + 1)
        return sorted(starts)

    def _secret_at(self, text: str, start: int) -> tuple[int, str]:
        """The length and label of the longest secret that begins there, or of its start if that was cut."""
        window = text[start : start + self._longest]
        place = bisect.bisect_right(self._sorted, window)
        neighbours = self._sorted[max(place - 1, 0) : place + 1]
        shared = max(len(os.path.commonprefix([window, each])) for each in neighbours)  # noqa: RUF071
        for length in range(shared, _SHORTEST - 1, -1):
            label = self._labels.get(window[:length])
            if label and (length >= _SHORTEST_INSIDE_A_WORD or _stands_alone(text, start, start + length)):
                return length, label
        if shared >= _SHORTEST_CUT and text.startswith(("…", "..."), start + shared):
            return shared, CUT_LABEL
        return 0, ""


def escape(value: Value) -> Value:
    """An agent may write a label itself. A replay must give that back as it was, and not as the secret."""
    return map_texts(value, lambda text: text.replace("[secret:", "[secret::"))


def unescape(value: Value) -> Value:
    return map_texts(value, lambda text: text.replace("[secret::", "[secret:"))


def _stands_alone(text: str, start: int, end: int) -> bool:
    # In JSON, the letter before may be that of `\n`.
    before = re.sub(r"\\[nrt]$", " ", text[max(start - 2, 0) : start])[-1:]
    return not any(side.isascii() and side.isalnum() for side in (before, text[end : end + 1]))


def _spellings(value: str) -> Iterator[tuple[str, str]]:
    yield "", value
    if not value.isalnum() or not value.isascii():
        in_json = json.dumps(value)[1:-1]
        yield ":json", in_json
        yield ":utf8", json.dumps(value, ensure_ascii=False)[1:-1]
        # A call's arguments are JSON inside the JSON of a reply.
        yield ":json2", json.dumps(in_json)[1:-1]
        yield ":url", quote(value, safe="", errors="replace")
    yield ":base64", base64.b64encode(value.encode(errors="replace")).decode().rstrip("=")


def map_texts(value: Value, change: Callable[[str], str]) -> Value:
    """Changes every text in it, also the keys of mappings. It is copied only where something changes."""
    changed: Any = value
    # These are loops, as a comprehension would halve the depth of JSON that fits on the stack.
    if isinstance(value, str):
        changed = change(value)
    elif isinstance(value, BaseModel):
        update = {}
        for name, field in value:
            new_field = field if name in _NEVER_SECRET else map_texts(field, change)
            if new_field is not field:
                update[name] = new_field
        if update:
            changed = value.model_copy(update=update)
    elif isinstance(value, dict):
        mapping = {}
        for key, item in value.items():
            new_key, new_item = map_texts(key, change), map_texts(item, change)
            mapping[new_key] = new_item
            if new_key is not key or new_item is not item:
                changed = mapping
    elif isinstance(value, list):
        items = []
        for item in value:
            items.append(map_texts(item, change))
            if items[-1] is not item:
                changed = items
    result: Value = changed
    return result
