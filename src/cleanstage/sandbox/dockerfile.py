"""What a Dockerfile says about its container, and the same file with other base images."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

_INSTRUCTION = re.compile(r"^[ \t]*([A-Za-z]+)[ \t]+((?:.*\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*)*.*)", re.MULTILINE)
_CONTINUATION = re.compile(r"\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*")
_HEREDOC = re.compile(r"(?<!<)<<-?([\"']?)([A-Za-z_]\w*)\1")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")


@dataclass
class Stage:
    """The settings that the file itself makes. Those of a base image are not known here."""

    workdir: str | None = None
    user: str | None = None
    entrypoint: list[str] = field(default_factory=list)
    healthcheck: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Dockerfile:
    text: str
    last: Stage
    mapped: bool
    """Whether an image was replaced."""
    needs_buildkit: bool
    lines: list[int]
    """Where each instruction starts. Docker calls them steps."""


def read_dockerfile(
    text: str, map_image: Callable[[str], str], arguments: Mapping[str, str] | None = None
) -> Dockerfile:
    """`map_image` gets each image after FROM and `COPY --from`. `arguments` are those of the build."""
    text = text.replace("\r\n", "\n")
    stage = before_first = Stage()
    stages: dict[str, Stage] = {}
    edits: list[tuple[int, int, str]] = []
    lines: list[int] = []
    needs_buildkit, at = False, 0
    while found := _INSTRUCTION.search(text, at):
        name, rest, at = found[1].upper(), _CONTINUATION.sub("", found[2]).strip(), found.end()
        lines.append(text.count("\n", 0, found.start()) + 1)
        for heredoc in _HEREDOC.finditer(rest) if name in ("RUN", "COPY", "ADD") else ():
            if end := re.compile(rf"^\t*{heredoc[2]}$", re.MULTILINE).search(text, at):
                needs_buildkit, at = True, end.end()
        needs_buildkit |= bool(re.match(r"(--\S+\s+)*--(mount|chmod|link)\b", rest))
        written = None
        if name == "FROM":
            written, *alias = [word for word in rest.split() if not word.startswith("--")] or [""]
        elif name == "COPY" and (source := re.match(r"(?:--\S+\s+)*?--from=(\S+)", rest)):
            written = source[1]
        image = _expand(written or "", before_first.variables)
        is_image = bool(image) and not image.isdigit() and image.lower() not in (*stages, "scratch")
        if is_image and (local := map_image(image)) != image:
            place = re.search(rf"(?<![^\s=]){re.escape(written or '')}(?!\S)", found[2])
            edits += [(found.start(2) + place.start(), found.start(2) + place.end(), local)] if place else []
        if name == "FROM":
            parent = stages.get(image.lower(), Stage())
            stage = replace(parent, variables=before_first.variables | parent.variables)
            stages |= {alias[-1].lower(): stage} if alias else {}
        else:
            _apply(stage, name, rest)
            before_first.variables |= arguments or {}
    for start, stop, local in reversed(edits):
        text = text[:start] + local + text[stop:]
    return Dockerfile(text, stage, bool(edits), needs_buildkit, lines)


def _apply(stage: Stage, name: str, rest: str) -> None:
    if name == "WORKDIR":
        stage.workdir = str(PurePosixPath(stage.workdir or "/", _expand(rest, stage.variables).strip("\"'")))
    elif name == "USER":
        stage.user = _expand(rest, stage.variables)
    elif name == "ENTRYPOINT":
        stage.entrypoint = _arguments(rest)
    elif name == "HEALTHCHECK":
        command = re.search(r"(?i)(?:^|\s)CMD\s+(.+)", rest)
        stage.healthcheck = _arguments(command[1]) if command else []
    elif name in ("ARG", "ENV"):
        pairs = re.findall(r"(\w+)=(\"[^\"]*\"|\S*)", rest) or re.findall(r"^(\w+)\s+(.+)", rest)
        stage.variables |= {key: _expand(value.strip("\"'"), stage.variables) for key, value in pairs}


def _arguments(rest: str) -> list[str]:
    try:
        arguments = json.loads(rest)
    except ValueError:
        arguments = None
    return list(map(str, arguments)) if isinstance(arguments, list) else ["/bin/sh", "-c", rest]


def _expand(text: str, variables: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2]) or found[3] or found[0], text)
