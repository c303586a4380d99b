"""A world: the image, and the seed of each store."""

import posixpath
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cleanstage.errors import InputError
from cleanstage.files.fields import Frozen, Name, Size, SuitePaths
from cleanstage.guest import layout
from cleanstage.stores.http.vendors import Vendor, variable_of
from cleanstage.suite.backend import Backend, Service
from cleanstage.suite.external import External

STORES = ("postgres", "sqlite", "files", "memory", "index", "objects", "mail", "payments", "http")
"""Each is the first segment of its records' paths."""
PORTS = {"mail": 25, "objects": 19000, "payments": 19001}
"""Where the test services listen, on the container's loopback."""

_VARIABLES = {"postgres": "DATABASE_URL", "payments": "PAYMENTS_URL"}
_NOT_TRACKED = (layout.ROOT, "/proc", "/sys", "/dev")


def _is_folder(written: str) -> str:
    """`~` is the agent's home."""
    folder = posixpath.normpath(layout.HOMES["agent"] + written[1:] if f"{written}/"[:2] == "~/" else written)
    if not folder.startswith("/") or "\0" in folder:
        raise ValueError(f"{written!r} is no folder in the container. Start it with / or ~/")
    if not folder.strip("/") or any(f"{folder}/".startswith(f"{top}/") for top in _NOT_TRACKED):
        raise ValueError(f"{folder} can't be tracked. Name a folder of the agent's, such as ~/.cache")
    return folder


Folder = Annotated[str, AfterValidator(_is_folder)]
Seeds = Annotated[
    SuitePaths,
    BeforeValidator(
        lambda seeds: [] if seeds is None else seeds, json_schema_input_type=str | list[str] | None
    ),
]


class Resources(Frozen):
    memory: Annotated[Size, Field(ge=64 * 2**20)] = 2**30
    cpus: Annotated[float, Field(ge=0.01)] = 1
    pids: Annotated[int, Field(ge=32)] = 512
    disk: Size = 2 * 2**30


class World(Backend):
    postgres: SuitePaths | None = None
    """Loaded in order. An empty list gives an empty database."""
    sqlite: dict[Name, Seeds] = Field(default_factory=dict)
    """Each database's name, and its seeds."""
    files: Seeds = Field(default_factory=list)
    """Becomes the working folder. Each is laid over those before it."""
    workdir: Folder = "/workspace"
    """The agent's working folder, which `files` seeds and `files/` tracks."""
    root: bool = False
    """Whether the agent and its shell are root, and so able to tamper with the trial."""
    network: bool = False
    """Whether the container is on Docker's default bridge."""
    git_history: bool = False
    """Whether `.git` folders under `files` are seeded too."""
    folders: dict[Folder, Seeds] = Field(default_factory=dict)
    """Further folders to track: the path in the container, and its seeds if it has any."""
    memory: Seeds = Field(default_factory=list)
    """Keys and values, as JSON Lines, JSON or CSV."""
    index: SuitePaths | None = None
    """Documents for retrieval: folders of them, or tables. An empty list gives an empty index."""
    objects: SuitePaths | None = None
    """Folders whose files are the bucket's objects. An empty list gives an empty bucket."""
    bucket: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")] = "objects"
    """The bucket's name at the S3 endpoint."""
    mail: SuitePaths | None = None
    """The inbox: .eml files, an mbox or a table. It implies the service `mail`."""
    payments: SuitePaths | None = None
    """Tables of charges and refunds. They imply the service `payments`."""
    http: dict[Name, Vendor] = Field(default_factory=dict)
    """Canned answers for vendors' APIs. Each request is a record."""
    services: list[Literal["mail", "payments"] | Service] = Field(default_factory=list)
    external: dict[Name, External] = Field(default_factory=dict)
    resources: Resources = Field(default_factory=Resources)

    @property
    def stores(self) -> list[str]:
        """Those of `STORES` that it has."""
        present = {
            "postgres": self.postgres is not None or bool(self.migrate) or self.agent_schema is not None,
            "sqlite": bool(self.sqlite),
            "files": True,
            "memory": True,
            "index": self.index is not None,
            "objects": self.objects is not None,
            "mail": self.mail is not None or "mail" in self.services,
            "payments": self.payments is not None or "payments" in self.services,
            "http": bool(self.http),
        }
        return [name for name in STORES if present[name]]

    def plus(self, other: Self | None) -> Self:
        """This world with a task's own added: lists grow, mappings merge, and the rest is replaced."""
        if other is None:
            return self
        added = {key: _add(getattr(self, key), getattr(other, key)) for key in other.model_fields_set}
        # A command that the suite runs too, such as `make`, has another effect after the task's own.
        world = self.model_copy(update=added | {"setup": [*self.setup, *other.setup]})
        if clash := world._clash():
            raise InputError(f"with a task's own world added, {clash[0]}", mend=clash[1])
        return world

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if clash := self._clash():
            raise ValueError(". ".join(clash))
        if self.bucket != World.model_fields["bucket"].default and self.objects is None:
            raise ValueError("`bucket` names the bucket of `objects`. Add `objects`, or remove it")
        return self

    def _clash(self) -> tuple[str, str] | None:
        ports = Counter(vendor.port for vendor in self.http.values())
        ports.update(
            port for name, port in (PORTS | {"postgres": layout.PGPORT}).items() if name in self.stores
        )
        if taken := [port for port, users in ports.items() if users > 1]:
            return f"two services listen on port {taken[0]}", "Give the one under `http` another."
        variables = Counter(map(variable_of, self.http))
        variables.update(variable for name, variable in _VARIABLES.items() if name in self.stores)
        if shared := [variable for variable, users in variables.items() if users > 1]:
            return f"{shared[0]} would hold the address of two services", "Rename the one under `http`."
        if self.workdir in self.folders:
            return f"{self.workdir} is the working folder", "Seed it with `files`, not with `folders`."
        return None


def _add(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, list) and isinstance(theirs, list):
        # A task's service takes the place of the suite's of that name.
        replaced = {item.name for item in theirs if isinstance(item, Service)}
        kept = [item for item in ours if not (isinstance(item, Service) and item.name in replaced)]
        return kept + [item for item in theirs if item not in kept]
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours | {key: _add(ours.get(key), value) for key, value in theirs.items()}
    if isinstance(ours, Resources):
        return ours.model_copy(update=theirs.model_dump(exclude_unset=True))
    if isinstance(ours, Vendor):
        # The first route that matches answers, so the task's come first.
        return theirs.model_copy(update={"routes": theirs.routes + ours.routes})
    return theirs
