"""An index of the tasks' wording, against which blocks of text are matched.

Words become numbers, so that a block's 3-grams are looked up in a few array operations. Only the
rare places where enough of one passage's 3-grams lie together are then read word by word.
"""

import math
import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, repeat
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Method = Literal["exact", "13-gram", "containment"]
Numbers = NDArray[np.int64]

_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
TOKEN = re.compile(f"[^\\W_{_CJK}]+|[{_CJK}\n\r]")
_CHARACTER = re.compile(f"[{_CJK}]")
_BREAK, _UNKNOWN = -1, 0
_RUN = 13
# A character of CJK counts as half a word, as a single name can fill 13 of them.
_LONGEST_RUN = 2 * _RUN
_PIECE = 500
# Fewer words, or fewer shared 3-grams, than this turn up by chance in any large corpus.
_LEAST = 6


def _tokens(text: str) -> list[str]:
    """In lower case, and one for each match of `TOKEN`: the dotted capital I would fall into two."""
    return TOKEN.findall(text.replace("İ", "I").lower())


def _words(text: str) -> list[str]:
    return [token for token in _tokens(unicodedata.normalize("NFKC", text)) if token not in "\n\r"]


@dataclass(frozen=True)
class Hit:
    task: str
    method: Method
    containment: float
    first: int
    last: int
    """The first and the last of the block's tokens that the passage covers."""


@dataclass(frozen=True)
class _Passage:
    task: str
    words: tuple[int, ...]
    own: frozenset[int]
    """Its 3-grams, without those of a template."""
    runs: frozenset[tuple[int, ...]]
    run_sizes: frozenset[int]

    @property
    def window(self) -> int:
        """A copy may have grown by half. Without a window, a long enough text contains everything."""
        return len(self.words) * 3 // 2 + 2


def _trigrams(numbers: Sequence[int] | Numbers) -> Numbers:
    array = np.asarray(numbers, dtype=np.int64)
    return array[:-2] << 42 | array[1:-1] << 21 | array[2:]


class Index:
    def __init__(self, texts: Mapping[str, Sequence[str]]) -> None:
        """`texts` holds what each task says, by its id."""
        self._numbers = {"\n": _BREAK, "\r": _BREAK}
        pieces = {task: self._pieces(said) for task, said in texts.items()}
        self._characters = {number for word, number in self._numbers.items() if _CHARACTER.match(word)}
        many = max(3, math.ceil(len(texts) / 20))
        users = Counter(
            gram for own in pieces.values() for gram in {g for p in own for g in _trigrams(p).tolist()}
        )
        self._template = {gram for gram, count in users.items() if count >= many}
        self._passages: list[_Passage] = []
        self._lines: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for task, own in pieces.items():
            passages = [self._passage(task, piece) for piece in own]
            # Small talk and stock turns say nothing of a task, unless they are all that it has.
            telling = [passage for passage in passages if passage.own and len(passage.words) >= _LEAST]
            for passage in telling or passages:
                if len(passage.words) >= _LEAST:
                    self._passages.append(passage)
                else:
                    self._lines[passage.words].append(task)
        anchors = [passage.own or _trigrams(passage.words[:3]).tolist() for passage in self._passages]
        pairs = sorted((gram, number) for number, grams in enumerate(anchors) for gram in grams)
        self._grams, self._owners = np.array(pairs, dtype=np.int64).reshape(-1, 2).T.copy()
        self._fewest = np.array([min(_LEAST, len(grams)) for grams in anchors], dtype=np.int64)
        self._windows = np.array([passage.window for passage in self._passages], dtype=np.int64)

    def _pieces(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        pieces = []
        for text in texts:
            numbers = [self._numbers.setdefault(word, len(self._numbers)) for word in _words(text)]
            if numbers:
                size = math.ceil(len(numbers) / math.ceil(len(numbers) / _PIECE))
                # Each part reaches into the next, so that every run of words lies whole in one.
                reach = _LONGEST_RUN if _CHARACTER.search(text) else _RUN
                pieces += [tuple(numbers[at : at + size + reach - 1]) for at in range(0, len(numbers), size)]
        return list(dict.fromkeys(pieces))

    def _passage(self, task: str, piece: tuple[int, ...]) -> _Passage:
        grams = _trigrams(piece).tolist()
        own = [gram not in self._template for gram in grams]
        halves = [0, *accumulate(1 if word in self._characters else 2 for word in piece)]
        runs = set()
        for start in range(len(piece)):
            end = bisect_left(halves, halves[start] + 2 * _RUN)
            if end <= len(piece) and sum(own[start : end - 2]) * _RUN >= _LEAST * (end - start):
                runs.add(piece[start:end])
        sizes = frozenset(map(len, runs))
        return _Passage(task, piece, frozenset(grams) - self._template, frozenset(runs), sizes)

    def search(self, block: str) -> Iterator[Hit]:
        """`block` is in NFKC already."""
        tokens = _tokens(block)
        coded = np.fromiter(map(self._numbers.get, tokens, repeat(_UNKNOWN)), np.int64, len(tokens))
        places = np.flatnonzero(coded != _BREAK)
        yield from self._whole_lines(coded)
        numbers = coded[places]
        done: dict[int, int] = {}
        for owner, start in self._crowds(numbers):
            if start <= done.get(owner, -1):
                continue
            passage = self._passages[owner]
            if found := _compare(passage, numbers, start):
                method, containment, first, last = found
                done[owner] = last
                yield Hit(passage.task, method, containment, int(places[first]), int(places[last]))

    def _whole_lines(self, coded: Numbers) -> Iterator[Hit]:
        if not self._lines:
            return
        edges = np.concatenate([[-1], np.flatnonzero(coded == _BREAK), [len(coded)]])
        lengths = np.diff(edges) - 1
        for line in np.flatnonzero((lengths > 0) & (lengths < _LEAST)).tolist():
            first, end = int(edges[line]) + 1, int(edges[line + 1])
            for task in self._lines.get(tuple(coded[first:end].tolist()), ()):
                yield Hit(task, "exact", 1, first, end - 1)

    def _crowds(self, numbers: Numbers) -> Iterator[tuple[int, int]]:
        """Each passage and place from which enough different 3-grams of it follow within its window."""
        grams = _trigrams(numbers)
        known = np.flatnonzero((numbers[:-2] > 0) & (numbers[1:-1] > 0) & (numbers[2:] > 0))
        low = np.searchsorted(self._grams, grams[known], "left")
        counts = np.searchsorted(self._grams, grams[known], "right") - low
        at = np.repeat(known, counts)
        # One row of the index, a 3-gram and its owner, for each time that the block holds it.
        rows = np.repeat(low + counts - np.cumsum(counts), counts) + np.arange(len(at))
        keys = self._owners[rows] << 32 | at
        order = np.argsort(keys)
        keys, rows, at = keys[order], rows[order], at[order]
        owners = self._owners[rows]
        crowded = _different_ahead(rows, keys, self._windows[owners]) >= self._fewest[owners]
        return zip(owners[crowded].tolist(), at[crowded].tolist(), strict=True)


def _different_ahead(values: Numbers, places: Numbers, windows: Numbers) -> Numbers:
    """How many different values lie in the window that begins at each place. `places` is sorted."""
    # A value counts in the windows that reach it and do not hold it earlier: a range that ends at itself.
    since = np.searchsorted(places, places - windows, "right")
    order = np.argsort(values, kind="stable")
    repeats = values[order[1:]] == values[order[:-1]]
    earlier, later = order[:-1][repeats], order[1:][repeats]
    since[later] = np.maximum(since[later], earlier + 1)
    return np.cumsum(np.bincount(since, minlength=len(values))) - np.arange(len(values))


def _end_of_copy(passage: _Passage, shared: Mapping[int, int]) -> int:
    """The last word that adds to the copy. A 3-gram that comes once too often belongs to the next one."""
    left, last = Counter(_trigrams(passage.words).tolist()), 0
    for at, gram in shared.items():
        left[gram] -= 1
        if left[gram] >= 0:
            last = at
    return last + 2


def _compare(passage: _Passage, numbers: Numbers, start: int) -> tuple[Method, float, int, int] | None:
    size = len(passage.words)
    # A template's words may come before the first 3-gram that is the passage's own.
    offset = max(0, start - size)
    near = tuple(numbers[offset : start + passage.window + size].tolist())
    start -= offset
    for at in range(min(len(near) - size, start + passage.window) + 1):
        if near[at] == passage.words[0] and near[at : at + size] == passage.words and at + size > start:
            return "exact", 1, offset + at, offset + at + size - 1
    grams = _trigrams(near[start : start + passage.window + 2]).tolist()
    shared = {at: gram for at, gram in enumerate(grams, start) if gram in passage.own}
    count = len(set(shared.values()))
    if count < _LEAST:
        return None
    if passage.own.isdisjoint(grams[3 : 2 * _RUN]) and len(set(list(shared.values())[3:])) >= _LEAST:
        # A phrase shared by chance, some way before a copy. The copy is met from its own start.
        return None
    containment = count / len(passage.own)
    span = offset + start, offset + _end_of_copy(passage, shared)
    for run in passage.run_sizes:
        if any(near[at : at + run] in passage.runs for at in range(max(0, start - run), max(shared) + 1)):
            return "13-gram", containment, *span
    return ("containment", containment, *span) if containment >= 0.5 else None
