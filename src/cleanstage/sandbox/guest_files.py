"""The guest's code, as it is laid over an image."""

import functools
import io
import tarfile
from pathlib import Path

import cleanstage
from cleanstage.guest import layout
from cleanstage.suite import content

_PACKAGE = Path(cleanstage.__file__).parent
ENTRYPOINT = layout.python_command("main", "main")


@functools.cache
def digest() -> str:
    return content.digest([_PACKAGE / "__init__.py", _PACKAGE / "guest"])


def as_tar(python: str = "/usr/bin/python3") -> bytes:
    """To be unpacked at /. `python` is the image's interpreter."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        link = tarfile.TarInfo(layout.INTERPRETER[1:])
        link.type, link.linkname = tarfile.SYMTYPE, python
        archive.addfile(link)
        for path in (_PACKAGE / "__init__.py", *sorted((_PACKAGE / "guest").rglob("*.py"))):
            source = path.read_bytes()
            entry = tarfile.TarInfo(
                f"{layout.LIBRARY[1:]}/cleanstage/{path.relative_to(_PACKAGE).as_posix()}"
            )
            entry.size = len(source)
            archive.addfile(entry, io.BytesIO(source))
    return out.getvalue()
