"""What a `pip` key may list: requirements, files of them, lock files and local packages."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from cleanstage.files.fields import Frozen, listed

_SUFFIXES = (".txt", ".in", ".lock", ".toml", ".whl", ".tar.gz", ".zip")


class Local(Frozen):
    """A file or folder. As a path, it counts by its content in every hash."""

    path: Path
    extras: str = ""


def split_extras(written: str) -> tuple[str, str]:
    """`./shop[api]` is the folder `./shop` with the extras `[api]`."""
    found = re.fullmatch(r"(.+?)(\[[\w\s,.-]+\])?", written, re.DOTALL)
    return (found[1], found[2] or "") if found else (written, "")


def _read(written: Any, info: ValidationInfo) -> str | Local:
    if isinstance(written, Local) or (isinstance(written, dict) and "path" in written):
        return Local.model_validate(written)
    if not isinstance(written, str | Path) or not str(written).strip():
        raise ValueError("a package is a text. Write it like httpx==0.28.1, requirements.txt or ./my-package")
    text = re.sub(r"^(-r|-e|--requirement|--editable)[\s=]+", "", str(written).strip())
    if text.startswith("-"):
        raise ValueError(f"{text} is an option, not a package. Put it in a requirements file, and name that")
    name, extras = split_extras(text)
    if "://" in text or not (name.startswith((".", "~")) or "/" in name or name.endswith(_SUFFIXES)):
        return _requirement(text)
    path = Path(os.path.abspath(Path((info.context or {}).get("folder", "."), os.path.expanduser(name))))
    if info.context and not path.exists():
        raise ValueError(f"{name} does not exist (looked for {path}). Paths are relative to this file")
    if path.is_dir() and not any((path / file).exists() for file in ("pyproject.toml", "setup.py")):
        raise ValueError(f"{name} has no pyproject.toml or setup.py. Plain code goes under `files`")
    return Local(path=path, extras=extras)


def _requirement(text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    if not re.match(r"[\w+]+://", text):
        try:
            Requirement(text)
        except InvalidRequirement:
            raise ValueError(
                f"{text!r} is no requirement. Give each its own list item, like httpx or httpx==0.28.1"
            ) from None
    return text


Package = Annotated[str | Local, BeforeValidator(_read, json_schema_input_type=str)]
Packages = Annotated[list[Package], BeforeValidator(listed, json_schema_input_type=str | list[str])]
