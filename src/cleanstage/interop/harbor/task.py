"""One Harbor task as a task of a suite, with a note for all that does not carry over."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cleanstage.files.content import NOT_SECRET_FOLDER
from cleanstage.files.text import read_text
from cleanstage.image.custom.dockerfile import Stage, read_dockerfile
from cleanstage.interop.harbor.solution import MAX_BYTES, solution_steps
from cleanstage.interop.harbor.source import SourceTask
from cleanstage.interop.output import Note

# Without these a verdict would mean something else, so a task that has one is skipped.
_ESSENTIAL = re.compile(
    r"steps|environment\.(gpus|tpu|mcp_servers)|verifier\.environment"
    r"|compose\.(volumes|privileged|cap_add|devices|secrets|configs|env_file|extends|include)"
)
_HOST_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^}]*))?\}")
_IDLE = re.compile(r"((/bin/)?(ba)?sh -c )?(sleep infinity|tail -f /dev/null)")
_WORKSPACE = "/workspace"
_HARBOR_TEST_SECONDS = 600


@dataclass(frozen=True)
class Options:
    root: bool
    network: bool
    map_image: Callable[[str], str]
    keep_alive: Sequence[str]


class Conversion:
    def __init__(self, source: SourceTask, options: Options) -> None:
        self.source, self.options = source, options
        self.config, self.main = source.config, source.main
        self.notes: list[Note] = []
        self.environment = source.folder / "environment"
        file = self.environment / "Dockerfile"
        self.dockerfile = read_dockerfile(read_text(file), options.map_image) if file.is_file() else None
        self.stage = self.dockerfile.last if self.dockerfile else Stage()
        beside = (f"compose.{key}" for key in source.compose_keys)
        self.unread = list(dict.fromkeys([*self.config.unread(), *self.main.unread("compose."), *beside]))

    def note(self, feature: str, detail: str) -> None:
        self.notes.append(Note(task=self.source.id, feature=feature, detail=detail))

    def obstacles(self) -> list[str]:
        """The features for which the task is skipped."""
        folder, build = self.source.folder, self.main.build
        is_plain_build = build in (None, ".", {"context": "."}, {"context": ".", "dockerfile": "Dockerfile"})
        found = {
            "a system other than Linux": self.config.environment.os.lower() != "linux",
            "further Compose services": bool(self.source.other_services),
            "a Compose build with options": not is_plain_build,
            "a separate verifier": self.config.verifier.environment_mode == "separate",
            "trajectory.json": (folder / "trajectory.json").exists(),
        }
        if "steps" not in self.unread:
            found |= {
                f"no {name}": not (folder / name).is_file() for name in ("instruction.md", "tests/test.sh")
            }
            found["no image"] = not (
                self.dockerfile or self.config.environment.docker_image or self.main.image
            )
        return [*filter(_ESSENTIAL.fullmatch, self.unread), *(name for name, holds in found.items() if holds)]

    def write(self, suite: Path, place: Path) -> dict[str, Any]:
        """Copies the task's files to `place` in the suite's folder, and returns the task."""
        for feature in self.unread:
            self.note(feature, "not supported, and left out")
        for key in sorted(self.main.healthcheck.keys() & {"timeout", "start_period", "retries"}):
            self.note(f"compose.healthcheck.{key}", "not supported, and left out")
        if any(self.source.folder.glob("**/.harborignore")):
            self.note(".harborignore", "not read: all of tests/ and solution/ is used")
        _copy(self.source.folder / "tests", suite / place / "tests", keep_links=False)
        (suite / place / "tests/test.sh").chmod(0o755)
        tests = {
            "files": f"{place.as_posix()}/tests",
            "command": f"{self.assignments(self.config.verifier.env)}/tests/test.sh",
            "reward": True,
            "seconds": self.config.verifier.timeout_sec or _HARBOR_TEST_SECONDS,
        }
        seconds = self.config.agent.timeout_sec
        world = self.world(suite, place)
        healthcheck = "services" not in world and self.healthcheck()
        task = {
            "id": self.source.id,
            "prompt": self.source.instruction(),
            "tags": self.tags(),
            "world": world,
            "limits": seconds and {"seconds": seconds, "command_seconds": seconds},
            "requires": healthcheck and [{"name": "healthcheck", "command": healthcheck}],
            "checks": [{"tests": tests}],
            # Harbor's tests alone decide, whatever else the agent changed.
            "may_change": ["*"],
            "keep_alive": list(self.options.keep_alive),
            "reference": self.reference(),
        }
        return {key: value for key, value in task.items() if value}

    def tags(self) -> list[str]:
        written = [self.config.metadata.get(key) for key in ("category", "difficulty", "tags")]
        tags = [tag for value in written for tag in (value if isinstance(value, list) else [value])]
        return list(dict.fromkeys(tag for tag in tags if tag and isinstance(tag, str)))

    def world(self, suite: Path, place: Path) -> dict[str, Any]:
        environment = self.config.environment
        workdir = environment.workdir or self.main.working_dir or self.stage.workdir
        if workdir in (None, "/") or "$" in workdir:
            detail = f"the task names none of its own, so it is {_WORKSPACE}. Set `workdir` if that matters"
            self.note("working folder", detail)
            workdir = _WORKSPACE
        sizes = {
            "memory": environment.memory_mb or (environment.memory or 0) >> 20,
            "disk": environment.storage_mb or (environment.storage or 0) >> 20,
        }
        resources: dict[str, Any] = {name: f"{max(size, 64)}m" for name, size in sizes.items() if size}
        root = self.root()
        world = {
            "image": self.image(suite, place, workdir),
            "workdir": workdir,
            "root": root,
            "network": self.network(),
            "resources": resources | ({"cpus": environment.cpus} if environment.cpus else {}),
            "services": self.services(root),
        }
        return {key: value for key, value in world.items() if value}

    def image(self, suite: Path, place: Path, workdir: str) -> str | dict[str, str]:
        prebuilt = self.main.image or self.config.environment.docker_image
        local = prebuilt and self.options.map_image(prebuilt)
        variables = self.variables(self.main.variables | self.config.environment.env)
        added = [f"ENV {key}={_dockerfile_text(value)}" for key, value in variables.items()]
        target = suite / place / "environment"
        names = {path.name for path in self.environment.glob("*")}

        # Harbor prefers a prebuilt image. One that was not mapped gives way to a Dockerfile that was.
        if self.dockerfile and (not local or (self.dockerfile.mapped and local == prebuilt)):
            start = self.dockerfile.text.rstrip("\n")
            _copy(self.environment, target)
            if self.dockerfile.needs_buildkit:
                self.note("BuildKit syntax", "not supported: build the image yourself, and set `image`")
        else:
            start = f"FROM {local}"
            if not self.dockerfile:
                self.note("prebuilt image", "any ENTRYPOINT, USER or WORKDIR of its own is not used")
            # Where there is nothing to build, Harbor uploads the folder.
            if names and not names & {"Dockerfile", "docker-compose.yaml"}:
                _copy(self.environment, target)
                added.append(f"COPY {json.dumps(['.', workdir])}")
            if local and not added:
                return local
        target.mkdir(exist_ok=True)
        # Keys and .env files in a task are part of it.
        (target / NOT_SECRET_FOLDER).touch()
        (target / "Dockerfile").unlink(missing_ok=True)
        (target / "Dockerfile").write_text("\n".join([start, *added]) + "\n", "utf-8")
        return {"build": f"{place.as_posix()}/environment"}

    def root(self) -> bool:
        default = self.main.user or self.stage.user or "root"
        agent, verifier = (
            (phase.user or default).partition(":")[0] for phase in (self.config.agent, self.config.verifier)
        )
        is_root = agent in ("root", "0")
        root = is_root and self.options.root
        if is_root and not root:
            self.note("root", "Harbor's agent is root, and this one is not. Give --root if the task needs it")
        elif root:
            self.note("root", "the agent is root, so its trials are marked as open to tampering")
        else:
            self.note("user", f"the agent is the user `agent`, not `{agent}`")
        if verifier != agent:
            self.note("verifier.user", f"the tests run as the agent's user, not as `{verifier}`")
        return root

    def network(self) -> bool:
        environment = self.config.environment
        usual = environment.network_mode or ("public" if environment.allow_internet else "no-network")
        modes = {phase.network_mode or usual for phase in (self.config.agent, self.config.verifier)}
        if self.main.network_mode == "none" or modes == {"no-network"}:
            return False
        if not self.options.network:
            self.note(
                "network", "Harbor gives one, and this suite does not. Give --network if the task needs it"
            )
        elif modes != {"public"} or self.main.network_mode:
            self.note("network policy", "not supported: the agent and the tests both get the whole network")
        return self.options.network

    def services(self, root: bool) -> list[dict[str, Any]]:
        """What the container runs by itself. Harbor replaces an image's CMD, but keeps its ENTRYPOINT."""
        entrypoint = self.stage.entrypoint if self.main.entrypoint is None else self.main.entrypoint
        words = entrypoint + (self.main.command or ["sh", "-c", "sleep infinity"])
        if _IDLE.fullmatch(" ".join(words)):
            return []
        if not root:
            self.note("service", "the image's own command runs, but not as root")
        service = {"name": "main", "command": shlex.join(words), "root": root, "ready": self.healthcheck()}
        return [{key: value for key, value in service.items() if value}]

    def healthcheck(self) -> str:
        compose = self.main.healthcheck
        test = ["NONE"] if compose.get("disable") else compose.get("test", ["CMD", *self.stage.healthcheck])
        kind, *words = map(str, test) if isinstance(test, list) and test else ("CMD-SHELL", str(test or ""))
        own = self.config.environment.healthcheck
        commands = [shlex.join(words) if kind == "CMD" else " ".join(words), own.command if own else ""]
        return " && ".join(f"( {command} )" for command in commands) if all(commands) else "".join(commands)

    def reference(self) -> list[dict[str, Any]] | None:
        folder = self.source.folder / "solution"
        if not (folder / "solve.sh").is_file():
            self.note("solution", "the task has none, so it has no reference")
            return None
        steps = solution_steps(folder, self.assignments(self.config.solution.env))
        if steps is None:
            self.note("solution", f"larger than {MAX_BYTES >> 20} MB, so the task has no reference")
        return steps

    def assignments(self, written: dict[str, str]) -> str:
        return "".join(f"{key}={shlex.quote(value)} " for key, value in self.variables(written).items())

    def variables(self, written: dict[str, str]) -> dict[str, str]:
        """The host's variables hold keys, and never enter a container."""
        for name in sorted(
            {found[1] for text in written.values() for found in _HOST_VARIABLE.finditer(text)}
        ):
            self.note(f"${{{name}}}", "the host's variables are not passed: it has its default, or is empty")
        return {
            key: _HOST_VARIABLE.sub(lambda found: found[2] or "", value) for key, value in written.items()
        }


def _dockerfile_text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False).replace("$", "\\$")


def _copy(source: Path, target: Path, *, keep_links: bool = True) -> None:
    """The copy is the user's to edit, even where the source is read-only."""
    shutil.copytree(source, target, symlinks=keep_links)
    for path in (target, *target.rglob("*")):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | 0o200)
