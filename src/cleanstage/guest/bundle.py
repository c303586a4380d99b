"""Writes the bundle that `boot` reads: the bytecode of the guest, and of the standard modules it needs."""

import importlib.util
import marshal
from pathlib import Path

from cleanstage.guest import layout

_STANDARD = """__future__ _weakrefset collections copyreg enum functools json json.decoder json.encoder
    json.scanner keyword operator re re._casefix re._compiler re._constants re._parser reprlib struct
    threading types warnings"""


def write() -> None:
    library = Path(layout.LIBRARY)
    files = {
        ".".join(file.relative_to(library).with_suffix("").parts).removesuffix(".__init__"): file
        for file in library.rglob("*.py")
    }
    for name in _STANDARD.split():
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and spec.origin.endswith(".py"):
            files[name] = Path(spec.origin)
    modules = {
        name: (str(file), marshal.dumps(compile(file.read_bytes(), file, "exec", dont_inherit=True)))
        for name, file in files.items()
    }
    (library / "bundle").write_bytes(marshal.dumps(modules))
