"""Scripted steps that write to a store, for the audit's controls. They need the built-in tools."""

from collections.abc import Iterable
from typing import Any

from cleanstage.stores.kind import Call, Fields, Kind
from cleanstage.stores.kinds import kind_of
from cleanstage.suite.steps import Step
from cleanstage.suite.world import World


def canaries(world: World, token: str) -> list[Step]:
    """Steps that add a record to every store. The token, of lower-case letters and digits, is in each."""
    return [step for kind in world.kinds for step in canary(kind, world, token)]


def canary(kind: Kind[Any], world: World, token: str) -> list[Step]:
    return _as_steps(kind.canary(world, f"canary_{token}", token))


def damage(path: str, record: Fields) -> list[Step]:
    """Steps that change or remove one of the seed's records. None, for a record that nothing can."""
    return _as_steps(kind_of(path).damage(path.partition("/")[2], record))


def _as_steps(calls: Iterable[Call]) -> list[Step]:
    return [Step.call(call.tool, **call.arguments) for call in calls]
