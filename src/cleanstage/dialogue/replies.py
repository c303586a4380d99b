"""What the agent said and did in each turn, and the part of it that a rule reads."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from cleanstage.checks.matching import find_all
from cleanstage.messages import Message
from cleanstage.suite.turns import Rule

# Models also open a fence after words, close it after code, or keep it all on one line. A block that the
# output limit cut off has no closing fence, and is code all the same.
_FENCED = re.compile(
    r"""
      (?: ^[ \t>]*+ | (?<!`)(?=`{3,}+[\w+\#-]*+[ \t\r]*+\n) )
      (?P<fence>(?P<mark>[`~])(?P=mark){2,}+) [^`\n]*+\n
      (?P<block>.*?)
      (?: (?<![`~])(?P=fence)(?P=mark)*+[ \t\r]*+$ | \Z )
    | (?<!`)`{3,}+ (?P<line>[^`\n]++) `{3,}
    """,
    re.M | re.S | re.X,
)
# Lines that prose does not begin with. Else leaving the fence out would escape every rule on code.
_BARE = re.compile(
    r"""^[ \t]*+(?:
        import\ [\w.]+(?:\ as\ \w+)?(?:,\ ?[\w.]+(?:\ as\ \w+)?)*[ \t\r]*(?:[;\#]|$)
      | from\ [\w.]+\ import\ [\w(*] | import\ [^\n]{1,200}\ from\ ["']
      | (?:def|function|func|fn)\ \w+\( | (?:const|let|var)\ \w+\ = | \#include\ ?[<"] | \#!/
      | [A-Za-z_][\w.]*\ ?=\ ?[A-Za-z_][\w.]*\( | [A-Za-z_]\w*\.[A-Za-z_][\w.]*\([^\n]*\)[;\r]*$
    )""",
    re.M | re.X,
)


@dataclass
class Said:
    texts: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The user reads what is said between tool calls too."""
        return "\n".join(self.texts)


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
        blocks = [block for each in said.texts for block in _code(each)]
        return "\n".join(blocks) if blocks else None
    return text


def _code(text: str) -> list[str]:
    if fenced := [found["block"] or found["line"] or "" for found in _FENCED.finditer(text)]:
        return fenced
    bare = _BARE.search(text)
    return [text[bare.start() :]] if bare else []


def last_answered(transcript: Iterable[Message]) -> int:
    """The last turn that the agent finished. One in which it was stopped among its tool calls is not."""
    replies = (each for each in transcript if each.role == "assistant" and not (each.internal or each.calls))
    return max((reply.turn for reply in replies), default=0)
