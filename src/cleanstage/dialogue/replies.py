"""What the agent said and did in each turn, and the part of it that a rule reads."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from cleanstage.models.messages import Message
from cleanstage.suite.matching import find_all
from cleanstage.suite.turns import Rule

# A block that the output limit cut off has no closing fence, and is code all the same.
_FENCED = re.compile(r"^[ \t>]*(`{3,}|~{3,})[^`\n]*\n(.*?)(?:^[ \t>]*\1[`~]*[ \t\r]*$|\Z)", re.M | re.S)


@dataclass
class Said:
    texts: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The user reads what is said between tool calls too."""
        return "\n".join(self.texts)

    @property
    def empty(self) -> bool:
        return not self.texts and not self.calls


def by_turn(transcript: Iterable[Message]) -> defaultdict[int, Said]:
    turns: defaultdict[int, Said] = defaultdict(Said)
    for message in transcript:
        if message.role != "assistant":
            continue
        said = turns[message.turn]
        if message.content.strip() and not message.internal:
            said.texts.append(message.content)
        said.calls += [
            f"{call.name} {call.malformed or json.dumps(call.arguments, ensure_ascii=False)}"
            for call in message.calls
        ]
    return turns


def subject(rule: Rule, asked: str, said: Said) -> str | None:
    """The text that the rule's matchers get, or None where the rule is not applicable."""
    # A referent can be picked, and a request granted, by a tool call with no word said.
    text = "\n".join(said.texts + said.calls) if rule.kind in ("referent", "refusal") else said.text
    for pattern, where in ((rule.asked, asked), (rule.when, text)):
        if pattern is not None and not find_all(pattern, where, rule.ignore_case, first=True):
            return None
    if rule.within == "code":
        blocks = [found[2] for each in said.texts for found in _FENCED.finditer(each)]
        return "\n".join(blocks) if blocks else None
    return text
