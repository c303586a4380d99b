"""The part of a world that a team brings itself: image, packages, services and clock."""

from datetime import datetime

from pydantic import Field

from cleanstage.suite.fields import Frozen, Name, SuitePath, Text, Texts
from cleanstage.suite.packages import Packages


class Build(Frozen):
    build: SuitePath


class Service(Frozen):
    name: Name
    command: str
    files: SuitePath | None = None
    env: dict[str, Text] = Field(default_factory=dict)
    pip: Packages = Field(default_factory=list)
    ready: str | None = None


class Backend(Frozen):
    image: str | Build = "base"
    apt: Texts = Field(default_factory=list)
    pip: Packages = Field(default_factory=list)
    setup: Texts = Field(default_factory=list)
    migrate: str | None = None
    now: datetime | None = None
