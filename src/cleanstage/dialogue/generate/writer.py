"""What every family draws on: a topic, fresh values, and several ways to say each thing."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from cleanstage.files.document import read_yaml
from cleanstage.files.fields import Frozen
from cleanstage.stats.draws import Draws
from cleanstage.suite.haystack import Language

Stressor = Literal["irrelevant", "correction", "changed-constraint", "vague-reference"]
Data = dict[str, Any]


class Topic(Frozen):
    goal: str
    slots: dict[str, str]
    """What can be said of it, each with its kind of value."""
    ruled_out: str
    aspects: list[str]
    option: str


class Wording(Frozen):
    space: str
    comma: str
    values: dict[str, list[str]]
    topics: list[Topic]
    phrases: dict[str, list[str]]


@cache
def wording(language: Language) -> Wording:
    return Wording.model_validate(read_yaml(Path(__file__).with_name(f"{language}.yaml"))[0].data)


@dataclass
class Draft:
    """A dialogue and its one-turn control, as tasks that still lack their ids."""

    dialogue: Data
    control: Data
    files: dict[str, str] = field(default_factory=dict)


class Writer:
    """Writes one dialogue."""

    def __init__(self, name: str, words: Wording, topic: Topic, draws: Draws) -> None:
        self.name, self.words, self.topic, self.draws = name, words, topic, draws
        self._values: list[str] = []
        self._unsaid: dict[str, list[str]] = {}

    def say(self, phrase: str, **fields: object) -> str:
        """No wording comes again until all have been used."""
        if not self._unsaid.get(phrase):
            self._unsaid[phrase] = self.draws.shuffled(self.words.phrases[phrase])
        return self._unsaid[phrase].pop().format(**fields)

    def join(self, *sentences: str) -> str:
        return self.words.space.join(filter(None, sentences))

    def value(self, kind: str) -> str:
        """A value that neither holds nor lies within another, so that a match means one thing."""
        while True:
            value = self._draw(kind)
            if not any(value in other or other in value for other in self._values):
                self._values.append(value)
                return value

    def _draw(self, kind: str) -> str:
        if kind == "number":
            return str(self.draws.number(101, 989))
        if kind == "time":
            # In the morning, the twelve-hour clock and the other agree.
            return f"{self.draws.number(7, 11)}:{self.draws.number(1, 11) * 5:02}"
        return self.draws.code() if kind == "code" else self.draws.pick(self.words.values[kind])

    def slot(self) -> tuple[str, str]:
        """One of the topic's labels, and its kind."""
        return self.draws.pick(list(self.topic.slots.items()))

    def offers(self, prices: list[int]) -> tuple[str, list[str]]:
        """A message that lists an offer at each price, and their codes."""
        codes = [self.value("code") for _ in prices]
        listed = [self.say("offer", value=c, price=p) for c, p in zip(codes, prices, strict=True)]
        return self.join(self.say("offers", option=self.topic.option), *listed), codes

    def prices(self, count: int) -> list[int]:
        return [int(self.value("number")) for _ in range(count)]


def last_reply(**matchers: Any) -> Data:
    return {"reply": "last", **matchers}
