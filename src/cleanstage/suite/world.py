"""A world: the image, and the seed of each store."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field

from cleanstage.suite.backend import Backend, Service
from cleanstage.suite.external import External
from cleanstage.suite.fields import Frozen, Name, Size, SuitePath, SuitePaths


class Resources(Frozen):
    memory: Annotated[Size, Field(ge=64 * 2**20)] = 2**30
    cpus: Annotated[float, Field(ge=0.01)] = 1
    pids: Annotated[int, Field(ge=32)] = 512
    disk: Size = 2 * 2**30


class World(Backend):
    postgres: SuitePaths | None = None
    """Loaded in order. An empty list gives an empty database."""
    sqlite: dict[Name, SuitePaths] = Field(default_factory=dict)
    files: SuitePath | None = None
    """Becomes the working folder."""
    workdir: str = "/workspace"
    """The agent's working folder, which `files` seeds and `files/` tracks."""
    root: bool = False
    """Whether the agent and its shell are root, and so able to tamper with the trial."""
    network: bool = False
    """Whether the container is on Docker's default bridge."""
    git_history: bool = False
    """Whether `.git` folders under `files` are seeded too."""
    folders: dict[str, SuitePath | None] = Field(default_factory=dict)
    """Further folders to track: the path in the container, and its seed if it has one."""
    memory: SuitePath | None = None
    index: SuitePath | None = None
    objects: SuitePath | None = None
    services: list[Literal["mail", "payments"] | Service] = Field(default_factory=list)
    external: dict[Name, External] = Field(default_factory=dict)
    resources: Resources = Field(default_factory=Resources)

    def plus(self, other: Self | None) -> Self:
        """This world with a task's own added: lists grow, mappings merge, and the rest is replaced."""
        if other is None:
            return self
        added = {key: _add(getattr(self, key), getattr(other, key)) for key in other.model_fields_set}
        return self.model_copy(update=added)


def _add(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, list) and isinstance(theirs, list):
        return ours + [item for item in theirs if item not in ours]
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours | {key: _add(ours.get(key), value) for key, value in theirs.items()}
    if isinstance(ours, Resources):
        return ours.model_copy(update=theirs.model_dump(exclude_unset=True))
    return theirs
