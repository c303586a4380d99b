"""What a Dockerfile says about its container, and the same file with other base images."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

_INSTRUCTION = re.compile(r"^[ \t]*([A-Za-z]+)[ \t]+((?:.*\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*)*.*)", re.MULTILINE)
_CONTINUATION = re.compile(r"\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*")
# Quoted strings are matched only to be passed over.
_HEREDOC = re.compile(
    r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|<<<|<<-?[ \t]*(?P<end>(?:'[^']*'|"[^"]*"|[^\s"'<>;&|()])+)"""
)
_FLAGS = re.compile(r"(?:--\S+\s+)*")
# `--link` changes how a layer is cached, and not what it holds.
_CLASSIC_FLAGS = ("--from", "--chown", "--link")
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
class BuildKitFeature:
    """Syntax that the classic builder refuses or, worse, accepts and ignores."""

    name: str
    line: int


@dataclass(frozen=True)
class Dockerfile:
    text: str
    last: Stage
    mapped: bool
    """Whether an image was replaced."""
    needs_buildkit: BuildKitFeature | None
    """The first use of one."""
    lines: list[int]
    """Where each instruction starts. Docker calls them steps."""


def platform_arguments(text: str, target: str, builder: str) -> dict[str, str]:
    """Of the arguments that BuildKit defines and the classic builder does not, those that the file uses.

    `target` and `builder` are platforms, such as linux/arm/v7.
    """
    defined: dict[str, str] = {}
    for side, platform in (("TARGET", target), ("BUILD", builder)):
        system, architecture, *variant = platform.split("/")
        facts = {"PLATFORM": platform, "OS": system, "ARCH": architecture, "VARIANT": "".join(variant)}
        defined |= {side + name: value for name, value in facts.items()}
    return {name: value for name, value in defined.items() if re.search(rf"\b{name}\b", text)}


def read_dockerfile(
    text: str,
    map_image: Callable[[str], str],
    arguments: Mapping[str, str] | None = None,
    predefined: Mapping[str, str] | None = None,
) -> Dockerfile:
    """`map_image` gets each image after FROM and `COPY --from`. `arguments` are those of the build.

    The text that is returned declares the `predefined` arguments before its first instruction.
    """
    text = text.replace("\r\n", "\n")
    predefined = predefined or {}
    stage = before_first = Stage(variables={**predefined, **(arguments or {})})
    stages: dict[str, Stage] = {}
    edits: list[tuple[int, int, str]] = []
    lines: list[int] = []
    features: list[BuildKitFeature] = []
    at = 0
    while found := _INSTRUCTION.search(text, at):
        name, rest, at = found[1].upper(), _CONTINUATION.sub("", found[2]).strip(), found.end()
        lines.append(text.count("\n", 0, found.start()) + 1)
        if name in ("RUN", "COPY", "ADD", "ONBUILD"):
            features += [BuildKitFeature(f"`{name} {flag}`", lines[-1]) for flag in _buildkit_flags(rest)]
            at = _after_heredocs(rest, text, at)
            if at > found.end():
                features.append(BuildKitFeature("a here-document", lines[-1]))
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
    # Parser directives, such as `# escape=`, must stay at the top.
    first = _INSTRUCTION.search(text)
    if first:
        declared = "".join(f"ARG {name}={value}\n" for name, value in predefined.items())
        text = text[: first.start()] + declared + text[first.start() :]
        lines = lines[:1] * len(predefined) + lines
    return Dockerfile(text, stage, bool(edits), next(iter(features), None), lines)


def _buildkit_flags(rest: str) -> list[str]:
    flags = [word.partition("=")[0] for word in _FLAGS.findall(rest)[0].split()]
    return [flag for flag in flags if flag not in _CLASSIC_FLAGS]


def _after_heredocs(rest: str, text: str, at: int) -> int:
    """Where the bodies of an instruction's here-documents end. Its own line ends at `at`."""
    for found in _HEREDOC.finditer(rest):
        if not found["end"]:
            continue
        word = re.sub(r"[\"'\\]", "", found["end"])
        end = re.compile(rf"^\t*{re.escape(word)}$", re.MULTILINE).search(text, at)
        if end:
            at = end.end()
    return at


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
