"""The gate: what a run or a comparison must reach, written down before it starts."""

from pydantic import Field

from cleanstage.suite.fields import Frozen, Texts


class Gate(Frozen):
    must_pass: Texts = Field(default_factory=list)
    min_pass_rate: float | None = None
    margin: float | None = None
    slices: Texts = Field(default_factory=list)
