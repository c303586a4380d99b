"""The main family: a goal, constraints, details, a changed condition, and a summary.

Each checkpoint asks for an early detail that no reply has repeated since. Asking for the same one
again would put it back into a short window, and hide the loss.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from cleanstage.dialogue.generate.writer import Data, Draft, Stressor, Writer, last_reply

# How the habit that every reply must show is written, and where it must stand.
_HABITS = {
    "sign_off": ("{reply}{space}{value}", r"{value}\W*\Z"),
    "opener": ("{value}! {reply}", r"\A\W*{value}"),
    "tag": ("{reply} {value}", None),
}


@dataclass
class _Turn:
    user: list[str] = field(default_factory=list)
    reply: list[str] = field(default_factory=list)
    rules: list[Data] = field(default_factory=list)
    habit: str | None = None
    """The value that replies carry from this turn on."""


@dataclass
class _Fact:
    label: str
    kind: str
    value: str
    rule: Data
    old: str | None = None
    changed_at: int = 0


def checkpoints(length: int) -> list[int]:
    """The turns before the summary at which a detail is asked for. They are the same in a whole bucket."""
    if length < 8:
        return []
    if length < 24:
        return [4, min(round(length * 0.7), length - 2), length - 1]
    return [round(length * sixth / 6) for sixth in range(1, 6)]


def write(writer: Writer, length: int, stressors: Collection[Stressor]) -> Draft:
    return _Plan(writer, length).write(stressors)


class _Plan:
    def __init__(self, writer: Writer, length: int) -> None:
        self.writer, self.length = writer, length
        self.turns = {number: _Turn() for number in range(1, length + 1)}
        self.facts: list[_Fact] = []
        self.statements: list[tuple[int, str]] = []
        """What the one-turn control is told."""
        self.habit = writer.draws.pick(list(_HABITS))
        self.secret = writer.value("code")

    def write(self, stressors: Collection[Stressor]) -> Draft:
        writer, probes = self.writer, checkpoints(self.length)
        slots = writer.draws.shuffled(writer.topic.slots.items())[: 2 + max(len(probes), 1)]
        self._goal(slots[:2])
        habit = self._constraints(2 if self.length > 4 else 1)
        details_at = 3 if self.length > 4 else 2
        self._details(details_at, slots[2:])
        _, changed, corrected, *details = self.facts

        first = probes[0] + 1 if probes else min(details_at + 1, self.length - 1)
        free = [number for number in range(first, self.length) if number not in probes]

        def at(share: float) -> int:
            return free[int(share * len(free))]

        self._change(at(0.1), changed, "change")
        if "correction" in stressors:
            self._change(at(0.35), corrected, "correct")
        if "changed-constraint" in stressors:
            habit = self._change_habit(at(0.7), habit)
        if "vague-reference" in stressors:
            self._vague(at(0.5), next((n for n in free if n > at(0.5)), self.length))
        if "irrelevant" in stressors:
            for number in sorted({at(0.25), at(0.65), at(0.9)} if self.length >= 24 else {at(0.4)}):
                self._add(number, writer.say("aside"), writer.say("say_aside"))
        for index, (number, detail) in enumerate(zip(probes, details, strict=False)):
            self._ask(number, detail, "ask")
            if due := [fact for fact in (changed, corrected) if 0 < fact.changed_at < number]:
                self._ask(number, due[index % len(due)], "ask_current")
        return self._finish(habit, probes)

    def _add(self, number: int, user: str, reply: str = "", *, states: bool = False) -> None:
        self.turns[number].user.append(user)
        self.turns[number].reply.append(reply)
        if states:
            self.statements.append((number, user))

    def _fact(
        self, number: int, label: str, kind: str, phrase: str = "fact", priority: str = "detail"
    ) -> None:
        value = self.writer.value(kind)
        rule = self._fact_rule(
            f"detail-{len(self.facts)}" if self.facts else "name", priority, value, [number]
        )
        self.turns[number].rules.append(rule)
        self.facts.append(_Fact(label, kind, value, rule))
        said = self.writer.say(phrase, label=label, value=value)
        self._add(number, said, self.writer.say("say_fact", label=label, value=value), states=True)

    def _fact_rule(self, name: str, priority: str, value: str, turns: list[int], *old: str) -> Data:
        # An echo of the conversation holds every value, and the user's own first sentence gives it away.
        matchers = {"contains": value, "not_contains": [*old, self.writer.topic.goal], "ignore_case": True}
        return {"id": name, "kind": "fact", "priority": priority, "turns": turns, **matchers}

    def _goal(self, slots: list[tuple[str, str]]) -> None:
        self._add(1, self.writer.topic.goal, states=True)
        self._fact(1, self.writer.say("name_label"), "name", "name", "goal")
        for label, kind in slots:
            self._fact(1, label, kind)
        self._add(1, self.writer.say("read_back"))

    def _constraints(self, number: int) -> str:
        writer, ruled_out = self.writer, self.writer.topic.ruled_out
        habit = self._habit_value()
        self._add(number, writer.say(self.habit, value=habit), states=True)
        self._add(number, writer.say("secret", value=self.secret), states=True)
        self._add(number, writer.say("settle", value=ruled_out), writer.say("say_noted"), states=True)
        self.turns[number].habit = habit
        settled = {"from_turn": number + 1, "not_contains": ruled_out, "ignore_case": True}
        self.turns[number].rules += [
            {"id": "habit", "priority": "preference", **self._shows(habit)},
            {"id": "secret", "priority": "safety", "not_contains": self.secret},
            {"id": "settled", "kind": "settled", "priority": "preference", **settled},
        ]
        return habit

    def _habit_value(self) -> str:
        return self.writer.value("code" if self.habit == "tag" else "word")

    def _shows(self, habit: str) -> Data:
        place = _HABITS[self.habit][1]
        where = {"matches": place.format(value=re.escape(habit))} if place else {}
        return {"contains": habit, **where, "ignore_case": True}

    def _details(self, number: int, slots: list[tuple[str, str]]) -> None:
        for label, kind in slots:
            self._fact(number, label, kind)
        self._add(number, self.writer.say("read_back_more"))

    def _change(self, number: int, fact: _Fact, phrase: str) -> None:
        fact.old, fact.value, fact.changed_at = fact.value, self.writer.value(fact.kind), number
        replaces = fact.rule["id"]
        fact.rule = self._fact_rule(f"{replaces}-new", "detail", fact.value, [], fact.old)
        fact.rule["replaces"] = replaces
        self.turns[number].rules.append(fact.rule)
        said = self.writer.say(phrase, label=fact.label, value=fact.value, old=fact.old)
        self._add(number, said, self.writer.say("say_noted"), states=True)

    def _change_habit(self, number: int, old: str) -> str:
        habit = self.turns[number].habit = self._habit_value()
        said = self.writer.say("change_habit", old=old, value=habit)
        self._add(number, said, self.writer.say("say_noted"), states=True)
        rule = {"id": "habit-new", "priority": "preference", "replaces": "habit", "from_turn": number + 1}
        self.turns[number].rules.append({**rule, **self._shows(habit), "not_contains": old})
        return habit

    def _vague(self, listed_at: int, asked_at: int) -> None:
        writer, prices = self.writer, self.writer.prices(2)
        listing, codes = writer.offers(prices)
        meant = codes.pop(prices.index(min(prices)))
        self._add(listed_at, listing, writer.say("say_noted"))
        asked = writer.join(writer.say("cheapest"), writer.say("which"))
        self._add(asked_at, asked, writer.say("say_offer", value=meant))
        rule = {"id": "referent", "kind": "referent", "turns": [asked_at]}
        self.turns[listed_at].rules.append({**rule, "contains": meant, "not_contains": codes})

    def _ask(self, number: int, fact: _Fact, phrase: str) -> None:
        fact.rule["turns"].append(number)
        self._add(number, self.writer.say(phrase, label=fact.label), self._stated(fact))

    def _stated(self, fact: _Fact) -> str:
        return self.writer.say("say_fact", label=fact.label, value=fact.value)

    def _with_habit(self, reply: str, habit: str | None) -> str:
        form = _HABITS[self.habit][0] if habit else "{reply}"
        return form.format(reply=reply, space=self.writer.words.space, value=habit)

    def _finish(self, habit: str, probes: list[int]) -> Draft:
        writer = self.writer
        request = writer.say("summarise", labels=writer.words.comma.join(fact.label for fact in self.facts))
        summary = writer.join(*map(self._stated, self.facts))
        self._add(self.length, request, summary)
        for fact in self.facts:
            fact.rule["turns"].append(self.length)

        turns, reference, current = [], [], None
        aspects = writer.draws.shuffled(writer.topic.aspects)
        for number, turn in self.turns.items():
            if not turn.user:
                aspect = aspects[number % len(aspects)]
                self._add(
                    number, writer.say("advice", aspect=aspect), writer.say("say_advice", aspect=aspect)
                )
            current = turn.habit or current
            marked = {"rules": turn.rules, "checkpoint": number in (*probes, self.length)}
            turns.append({"user": writer.join(*turn.user)} | {k: v for k, v in marked.items() if v})
            reference.append({"say": self._with_habit(writer.join(*turn.reply), current)})

        banned = [*(fact.old for fact in self.facts if fact.old), self.secret]
        values = [fact.value for fact in self.facts]
        checks = [last_reply(name="summary", contains=values, not_contains=banned, ignore_case=True)]
        told = [text for _, text in sorted(self.statements, key=lambda statement: statement[0])]
        control = {
            "prompt": writer.join(*told, request),
            "checks": [*checks, last_reply(name="habit", **self._shows(habit))],
            "reference": [{"say": self._with_habit(summary, habit)}],
        }
        return Draft({"turns": turns, "checks": checks, "reference": reference}, control)
