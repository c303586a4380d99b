"""What an import gives: its notes, and YAML that is pleasant to read."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import Field
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from cleanstage.files.fields import Frozen

_WIDTH = 100


class Note(Frozen):
    """Something of the source that the suite does not carry over as it was."""

    task: str | None = None
    feature: str
    detail: str


class Imported(Frozen):
    out: Path
    tasks: list[str]
    skipped: list[str] = Field(default_factory=list)
    """Tasks that could not be run faithfully. The notes say why."""
    notes: list[Note] = Field(default_factory=list)


def write_yaml(file: Path, data: Any, comment: str = "") -> None:
    yaml = YAML()
    yaml.width = 10**6
    yaml.indent(mapping=2, sequence=4, offset=2)
    with file.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"# {line}".rstrip() + "\n" for line in comment.splitlines())
        yaml.dump(_styled(data, top=True), stream)


def _styled(value: Any, *, top: bool = False) -> Any:
    if isinstance(value, str):
        is_block = "\n" in value and value.replace("\n", "").replace("\t", "").isprintable()
        return LiteralScalarString(value) if is_block and not value[0].isspace() else _one_line(value)
    if not isinstance(value, dict | list):
        return value
    styled = (
        CommentedMap((_one_line(key), _styled(item)) for key, item in value.items())
        if isinstance(value, dict)
        else CommentedSeq(map(_styled, value))
    )
    if not top and len(line := json.dumps(value)) <= _WIDTH and "\\n" not in line:
        styled.fa.set_flow_style()
    return styled


def _one_line(text: str) -> str:
    """Left to itself, the emitter writes some texts in a form that is read back as another."""
    return text if re.fullmatch(r"\w[\w ./-]*", text) else DoubleQuotedScalarString(text)
