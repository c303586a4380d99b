"""Lays the guest's Python out so that it starts with few calls to the file system."""

import importlib.util
import marshal
import shutil
import sys
from pathlib import Path

from cleanstage.guest import layout

_STANDARD = """__future__ _weakrefset collections copyreg enum functools json json.decoder json.encoder
    json.scanner keyword operator re re._casefix re._compiler re._constants re._parser reprlib struct
    threading types warnings"""
# Python imports these before `boot` can run.
_EARLY = "encodings encodings.aliases encodings.utf_8 linecache"
_EXTENSIONS = "_ctypes _json _sqlite3 array resource"


def write() -> None:
    _write_bundle()
    _write_start()


def _files(names: str, ending: str) -> dict[str, Path]:
    """A module that this Python has built in has no file."""
    origins = {name: getattr(importlib.util.find_spec(name), "origin", None) for name in names.split()}
    return {name: Path(origin) for name, origin in origins.items() if origin and origin.endswith(ending)}


def _compiled(file: Path, postscript: str = "") -> bytes:
    return marshal.dumps(compile(file.read_bytes() + postscript.encode(), file, "exec", dont_inherit=True))


def _write_bundle() -> None:
    """What `boot` reads: the bytecode of the guest, and of the standard modules that it needs."""
    library = Path(layout.LIBRARY)
    files = {
        ".".join(file.relative_to(library).with_suffix("").parts).removesuffix(".__init__"): file
        for file in library.rglob("*.py")
    }
    modules = {
        name: (str(file), _compiled(file)) for name, file in (files | _files(_STANDARD, ".py")).items()
    }
    (library / "bundle").write_bytes(marshal.dumps(modules))


def _write_start() -> None:
    """Puts all else that a plain trial imports in one small folder, which a `._pth` file has PID 1 try first.

    Python lists each folder that it searches, and fuse-overlayfs then reads every folder in that one too:
    for the standard library, a thousand entries.
    """
    start = Path(layout.SUPERVISOR).parent
    for name, file in _files(_EARLY, ".py").items():
        place, postscript = start.joinpath(*name.split(".")), ""
        if file.stem == "__init__":
            place.mkdir(exist_ok=True)
            place, postscript = place / "__init__", f"\n__path__.append({str(file.parent)!r})\n"
        header = importlib.util.MAGIC_NUMBER + bytes(12)
        place.with_suffix(".pyc").write_bytes(header + _compiled(file, postscript))
    for file in _files(_EXTENSIONS, ".so").values():
        if file.is_relative_to("/usr/lib"):  # elsewhere it may find its libraries by its own place
            shutil.copy(file, start)
    folders = [str(start), *(folder for folder in sys.path if folder != layout.LIBRARY)]
    Path(f"{layout.SUPERVISOR}._pth").write_text("".join(f"{folder}\n" for folder in folders))
