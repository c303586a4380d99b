"""What a run does about trials that could not be scored. It is fixed before the run."""

from typing import Annotated, Literal

from pydantic import Field

from cleanstage.files.fields import Frozen


class Policy(Frozen):
    retries: Annotated[int, Field(ge=0, le=20, strict=True)] = 1
    """Further attempts after an environment error, each in a fresh container."""
    unscored: Literal["count", "exclude"] = "count"
    """Whether unscored trials stay in a rate's denominator. The worst and best rates are given either way."""
