"""What one container may use."""

from typing import Annotated

from pydantic import Field

from cleanstage.files.fields import Frozen, Size


class Resources(Frozen):
    memory: Annotated[Size, Field(ge=64 * 2**20)] = 2**30
    cpus: Annotated[float, Field(ge=0.01)] = 1
    pids: Annotated[int, Field(ge=32)] = 512
    disk: Size = 2 * 2**30
