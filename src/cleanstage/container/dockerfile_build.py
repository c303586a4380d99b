"""Builds an image from a Dockerfile, with the engine's classic builder."""

import contextlib
import json
import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

import docker.errors
from docker.auth import encode_header
from docker.utils.build import exclude_paths

from cleanstage.container import events, images, registry
from cleanstage.container.build_container import proxy_variables
from cleanstage.container.engine import check_disk, client, docker_errors

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class _Log:
    """Follows the builder's output."""

    def __init__(self, on_line: Callable[[str], None]) -> None:
        self.step = 0
        self.last_lines: deque[str] = deque(maxlen=20)
        self.new_layers: list[str] = []
        self._on_line = on_line
        self._step_is_reused = False

    def add(self, line: str) -> None:
        started = re.match(r"Step (\d+)/\d+ : (\w+)", line)
        if started:
            self.step = int(started[1])
            self._step_is_reused = started[2].upper() == "FROM"
            self.last_lines.clear()
        layer = re.fullmatch(r" ---> ([0-9a-f]{12})", line)
        if line == " ---> Using cache":
            self._step_is_reused = True
        elif layer and not self._step_is_reused:
            self.new_layers.append(layer[1])
        elif line.strip() and not line.startswith((" ---> ", "Removing intermediate")):
            self.last_lines.append(line[:300])
            self._on_line(line)


def not_ignored(folder: Path, patterns: list[str]) -> set[str]:
    """The paths below `folder` that these lines of a .dockerignore leave in a build."""
    return exclude_paths(folder, patterns)


def build(
    context: IO[bytes],
    tag: str,
    kind: str,
    on_line: Callable[[str], None],
    arguments: Mapping[str, str],
    *,
    platform: str | None = None,
    may_pull: Sequence[str] = (),
) -> None:
    """Builds from a tar file. A failure leaves neither a container nor the layers of earlier steps.

    The engine gets logins only for the registries of the images in `may_pull`.
    If this process is killed, the engine sees the connection close, and removes the build's container.
    """
    log = _Log(on_line)
    with docker_errors(f"build {tag}"):
        parameters = {
            "t": tag,
            "labels": json.dumps({images.LABEL: kind}),
            "buildargs": json.dumps({**proxy_variables(), **arguments}),
            "platform": platform,
            "rm": "1",
            "forcerm": "1",
        }
        headers = {"X-Registry-Config": encode_header(registry.logins_for(list(may_pull)))}
        try:
            for line in events.output_of("/build", parameters, context, headers):
                log.add(_COLOUR.sub("", line))
        except BaseException as error:
            _remove(log.new_layers)
            if not isinstance(error, docker.errors.APIError):
                raise
            ending = "\n".join([*log.last_lines, str(error.explanation)[-300:]])
            check_disk(ending)
            raise images.BuildFailure(ending, log.step) from None


def _remove(layers: list[str]) -> None:
    for layer in reversed(layers):
        with contextlib.suppress(docker.errors.APIError):
            client().api.remove_image(layer, noprune=True)
