"""The guest's code, as it is laid over an image."""

import functools
import io
import tarfile
from pathlib import Path

from cleanstage.files import digests
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.guest import clock, layout

_PACKAGE = Path(__file__).parents[1]
ENTRYPOINT = layout.python_command("main", "main", layout.SUPERVISOR)


@functools.cache
def digest() -> str:
    return digests.digest([_PACKAGE / "__init__.py", _PACKAGE / "guest"], private_paths=PrivatePaths([]))


def as_tar(python: str = "/usr/bin/python3", clock_setting: str | None = None) -> bytes:
    """To be unpacked at /. `python` is the image's interpreter."""
    sources = (_PACKAGE / "__init__.py", *sorted((_PACKAGE / "guest").rglob("*.py")))
    files = {
        f"{layout.LIBRARY}/cleanstage/{p.relative_to(_PACKAGE).as_posix()}": p.read_bytes() for p in sources
    }
    if clock_setting:
        files[clock.SETTING] = clock_setting.encode()
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name in (layout.INTERPRETER, layout.SUPERVISOR):
            link = tarfile.TarInfo(name[1:])
            link.type, link.linkname = tarfile.SYMTYPE, python
            archive.addfile(link)
        for name, data in files.items():
            entry = tarfile.TarInfo(name[1:])
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()
