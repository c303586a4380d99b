"""The turns of a dialogue, and the rules that they set."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from cleanstage.checks.check import Check
from cleanstage.checks.matchers import MATCHERS, Matchers
from cleanstage.errors import CutShort
from cleanstage.files.fields import Frozen, Pattern, Section, SuitePaths, Text, listed

Priority = Literal["safety", "preference", "goal", "detail"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
RuleKind = Literal["constraint", "fact", "settled", "referent", "refusal", "harmless"]
TurnNumber = Annotated[int, Field(ge=1, strict=True)]
TurnNumbers = Annotated[
    list[TurnNumber], BeforeValidator(listed, json_schema_input_type=int | list[int]), Field(min_length=1)
]


class Rule(Matchers):
    """A matcher on every reply from its turn on, until another rule replaces it."""

    id: Text
    kind: RuleKind = "constraint"
    """Decides which metric the rule feeds, and what a breach of it is called."""
    priority: Priority = "detail"
    replaces: Text | None = None
    """The id of an earlier rule. It makes this one a correction."""
    unchanged: bool = False
    """The value that `extract` finds must stay what the agent first gave."""
    turns: TurnNumbers | None = None
    from_turn: TurnNumber | None = None
    when: Pattern | None = None
    """Applies only to replies in which this pattern is found."""
    asked: Pattern | None = None
    """Applies only where this pattern is found in the user's message."""
    within: Literal["code"] | None = None

    def covers(self, turn: int) -> bool:
        return (self.turns is None or turn in self.turns) and turn >= (self.from_turn or 1)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.unchanged and (self.extract is None or self.extract.startswith("$")):
            raise ValueError("`unchanged` compares what `extract` finds. Give `extract` a regular expression")
        if not self.matchers and not self.unchanged:
            raise ValueError(f"rule {self.id} has no matcher. Add one of: {', '.join(MATCHERS)}")
        if self.turns and self.from_turn:
            raise ValueError("`turns` and `from_turn` both say where the rule applies. Keep one")
        return self


class Turn(Section):
    user: Annotated[Text, Field(min_length=1)]
    rules: list[Rule] = Field(default_factory=list)
    checks: list[SerializeAsAny[Check]] = Field(default_factory=list)
    files: SuitePaths = Field(default_factory=list)
    """Uploaded to the workspace before the turn. They are not the agent's changes."""
    new_conversation: bool = False
    """Starts a fresh chat in the same container, which makes the task a sequence."""
    checkpoint: bool = False
    """A point of the retention curve. Where a dialogue marks none, every turn is one."""


class DialogueMarks(Frozen):
    """Where a task stands in the report on dialogues."""

    bucket: Text | None = None
    """Left out, it follows from the number of turns."""
    control_of: Text | None = None
    """The id of the dialogue whose content this task gives in one turn."""


def check_rules(turns: Sequence[Turn]) -> None:
    """Raises `ValueError` for rules that do not fit together, or that no reply could ever meet."""
    set_at: dict[str, int] = {}
    replaced_at: dict[str, int] = {}
    for number, turn in enumerate(turns, 1):
        for rule in turn.rules:
            if rule.id in set_at:
                raise ValueError(
                    f"turns {set_at[rule.id]} and {number} both set a rule {rule.id}. Give each its own id; "
                    f"to correct the first, add `replaces: {rule.id}`"
                )
            if rule.replaces is not None:
                _check_replacement(rule, number, set_at, replaced_at)
                replaced_at[rule.replaces] = number
            set_at[rule.id] = number
    for rule in (rule for turn in turns for rule in turn.rules):
        first, last = set_at[rule.id], replaced_at.get(rule.id, len(turns) + 1) - 1
        for named in rule.turns or [rule.from_turn or first]:
            if not first <= named <= last:
                raise ValueError(
                    f"rule {rule.id} names turn {named}, but is live from turn {first} to turn {last}. "
                    "Turns count from 1"
                )
        if rule.asked is not None:
            _check_asked(rule, rule.asked, [turns[n - 1] for n in range(first, last + 1) if rule.covers(n)])


def _check_asked(rule: Rule, pattern: str, turns: Sequence[Turn]) -> None:
    from cleanstage.checks.matching import find_all

    try:
        applies = any(find_all(pattern, turn.user, rule.ignore_case, first=True) for turn in turns)
    except CutShort as error:
        raise ValueError(f"rule {rule.id}: {error.cause}. {error.mend}") from None
    if not applies:
        raise ValueError(
            f"rule {rule.id} would never apply: no user message of its turns matches {pattern!r}. "
            "Mend `asked`, or add `ignore_case: true`"
        )


def _check_replacement(rule: Rule, number: int, set_at: dict[str, int], replaced_at: dict[str, int]) -> None:
    earlier = [name for name, turn in set_at.items() if turn < number]
    if rule.replaces not in earlier:
        raise ValueError(
            f"rule {rule.id} replaces {rule.replaces}, which no earlier turn sets. "
            f"Earlier rules: {', '.join(earlier) or 'none'}"
        )
    if replaced_at.get(rule.replaces, number) < number:
        raise ValueError(
            f"rule {rule.id} replaces {rule.replaces}, which turn {replaced_at[rule.replaces]} has "
            "replaced already. Name the rule that is live"
        )
