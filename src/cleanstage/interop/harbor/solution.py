"""A task's solution as the steps of a reference. No other agent's container ever holds it."""

import base64
import shlex
import textwrap
from pathlib import Path, PurePosixPath
from typing import Any

from cleanstage.files.content import list_all
from cleanstage.files.privacy.paths import PrivatePaths

MAX_BYTES = 4 * 2**20
# Linux takes at most 128 KB in one argument. A multiple of 3, so that base64 pads only the last part.
_PART = 60_000
_END = "END_OF_FILE"


def solution_steps(folder: Path, assignments: str) -> list[dict[str, Any]] | None:
    """Steps that write the folder to /solution and run solve.sh, or None if it is too large for that."""
    files = [
        (PurePosixPath("/solution", name), path)
        for name, path in list_all(folder, private_paths=PrivatePaths([]))
        if path.is_file()
    ]
    if sum(path.stat().st_size for _, path in files) > MAX_BYTES:
        return None
    commands = [command for target, path in files for command in _write(target, path)]
    commands.append(f"{assignments}/solution/solve.sh")
    return [{"shell": {"command": command}} for command in commands]


def _write(target: PurePosixPath, path: Path) -> list[str]:
    content, quoted = path.read_bytes(), shlex.quote(str(target))
    text = content.decode("utf-8", "replace")
    is_plain = text.replace("\n", "").replace("\t", "").isprintable() and "\ufffd" not in text
    if is_plain and len(content) <= _PART and text.endswith("\n") and _END not in text:
        commands = [f"cat > {quoted} <<'{_END}'\n{text}{_END}\n"]
    else:
        parts = [content[at : at + _PART] for at in range(0, len(content) or 1, _PART)]
        encoded = [textwrap.fill(base64.b64encode(part).decode(), 100) for part in parts]
        commands = [f"base64 -d >> {quoted} <<'{_END}'\n{lines}\n{_END}\n" for lines in encoded]
    commands[0] = f"mkdir -p {shlex.quote(str(target.parent))}\n{commands[0]}"
    if path.stat().st_mode & 0o100 or str(target) == "/solution/solve.sh":
        commands[-1] += f"chmod +x {quoted}\n"
    return commands
