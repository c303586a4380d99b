"""A task's folder, as far as the import reads it.

instruction.md   task.toml   environment/{Dockerfile, docker-compose.yaml}   solution/solve.sh   tests/test.sh

A key that these models do not name is kept, so that it is listed and never dropped in silence.
"""

import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

from cleanstage.errors import InputError
from cleanstage.files.document import Document, read_yaml
from cleanstage.files.explain import validate
from cleanstage.files.fields import Size, Text
from cleanstage.files.text import read_text

NetworkMode = Literal["no-network", "public", "allowlist"]
# A line that marks benchmark data, to keep it out of training sets. Harbor does not show it to agents.
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)*\s*", re.IGNORECASE)
_INERT = re.compile(r"services|version|name|x-.*")


def _words(written: Any) -> Any:
    """Also undoes Compose's escape for a dollar."""
    words = shlex.split(written) if isinstance(written, str) else written
    return [str(word).replace("$$", "$") for word in words] if isinstance(words, list) else words


Words = Annotated[list[str], BeforeValidator(_words)]


class _Open(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    def unread(self, prefix: str = "") -> Iterator[str]:
        """The dotted names of the keys that are set, and that the import does not read."""
        extra = self.model_extra or {}
        yield from (prefix + key for key, value in extra.items() if value)
        for key, value in self:
            if isinstance(value, _Open):
                yield from value.unread(f"{prefix}{key}.")


class Phase(_Open):
    timeout_sec: PositiveFloat | None = None
    user: Text | None = None
    network_mode: NetworkMode | None = None


class Verifier(Phase):
    env: dict[str, Text] = Field(default_factory=dict)
    environment_mode: Literal["shared", "separate"] = "shared"


class Solution(_Open):
    env: dict[str, Text] = Field(default_factory=dict)


class Healthcheck(_Open):
    command: str
    # A trial asks often in any case. How long it waits is its own, so those keys are listed as left out.
    interval_sec: Any = None
    start_interval_sec: Any = None


class Environment(_Open):
    docker_image: str | None = None
    os: str = "linux"
    cpus: Annotated[float, Field(ge=0.01)] | None = None
    memory_mb: PositiveInt | None = None
    storage_mb: PositiveInt | None = None
    memory: Size | None = None
    storage: Size | None = None
    network_mode: NetworkMode | None = None
    allow_internet: bool = True
    env: dict[str, Text] = Field(default_factory=dict)
    healthcheck: Healthcheck | None = None
    workdir: str | None = None


class Config(_Open):
    schema_version: Any = None
    version: Any = None
    source: Any = None
    task: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    agent: Phase = Phase()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    environment: Environment = Environment()


class MainService(_Open):
    """The agent's container, in a Compose file."""

    image: str | None = None
    build: str | dict[str, Any] | None = None
    command: Words | None = None
    entrypoint: Words | None = None
    environment: dict[str, Text | bool | None] | list[str] = Field(default_factory=dict)
    working_dir: str | None = None
    user: Text | None = None
    network_mode: str | None = None
    healthcheck: dict[str, Any] = Field(default_factory=dict)
    # How a container is fetched, kept open and stopped, which a trial does in its own way.
    init: Any = None
    pull_policy: Any = None
    stop_grace_period: Any = None
    tty: Any = None
    stdin_open: Any = None

    @property
    def variables(self) -> dict[str, str]:
        """A name without a value stands for the host's variable."""
        if isinstance(self.environment, list):
            pairs = (line.partition("=") for line in self.environment)
            return {name: value if equals else f"${{{name}}}" for name, equals, value in pairs}
        spelled = {True: "true", False: "false"}
        return {
            name: value if isinstance(value, str) else f"${{{name}}}" if value is None else spelled[value]
            for name, value in self.environment.items()
        }


@dataclass(frozen=True)
class SourceTask:
    id: str
    folder: Path
    config: Config
    main: MainService
    other_services: list[str]
    compose_keys: list[str]
    """What the Compose file sets beside its services, such as `include` and `networks`."""

    def instruction(self) -> str:
        return _CANARY.sub("", read_text(self.folder / "instruction.md"))


def find_tasks(source: Path) -> list[SourceTask]:
    if source.name == "task.toml" and source.is_file():
        source = source.parent
    source = source.resolve()
    folders = list(_task_folders(source)) if source.is_dir() else []
    if not folders:
        mend = "Give a task's folder, or a folder of them."
        if source.is_dir() and any(source.glob("**/task.yaml")):
            mend = "These look like tasks of Terminal-Bench 1. Convert them with `harbor tasks migrate`."
        raise InputError("found no task.toml", mend=mend, file=source)
    names = [folder.name for folder in folders]
    is_unique = len(set(names)) == len(names)
    return [_read(f.name if is_unique else f.relative_to(source).as_posix(), f) for f in folders]


def _task_folders(folder: Path) -> Iterator[Path]:
    if (folder / "task.toml").is_file():
        yield folder
        return
    for inner in sorted(folder.glob("[!.]*")):
        if inner.is_dir() and (not inner.is_symlink() or (inner / "task.toml").is_file()):
            yield from _task_folders(inner)


def _read(task_id: str, folder: Path) -> SourceTask:
    file = folder / "task.toml"
    text = read_text(file)
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r" \(at line (\d+).*", str(error))
        cause = f"not valid TOML: {str(error).removesuffix(place[0] if place else '')}"
        raise InputError(
            cause, mend="Correct it.", file=file, line=int(place[1]) if place else None
        ) from None
    try:
        config = validate(Config, Document(file, data))
    except InputError as error:
        # The TOML parser keeps no lines, and the cause names the key.
        raise InputError(error.cause, mend=error.mend, file=file) from None

    main, others, keys = MainService(), [], []
    compose = folder / "environment" / "docker-compose.yaml"
    for document in read_yaml(compose) if compose.exists() else ():
        services = document.data.get("services") if isinstance(document.data, dict) else None
        if not isinstance(services, dict):
            raise document.error("a Compose file needs a mapping of `services`", "Add it.")
        others += [name for name in services if name != "main"]
        keys += [key for key, value in document.data.items() if value and not _INERT.fullmatch(key)]
        if services.get("main"):
            main = validate(MainService, document.at("services").at("main"))
    return SourceTask(task_id, folder, config, main, others, keys)
