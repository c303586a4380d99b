"""Small Python packages made on the spot, so that tests of `pip` need no index."""

import zipfile
from pathlib import Path

from tests.support.commands import write_files

# A build back end with no requirements of its own. It wraps the folder's one module, and `data/`.
_BACKEND = """
import pathlib, zipfile

def build_wheel(folder, *ignored, **more):
    [module] = [path for path in pathlib.Path().glob("*.py") if path.stem != "backend"]
    name = f"{module.stem}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(pathlib.Path(folder, name), "w") as wheel:
        wheel.writestr(module.name, module.read_text())
        info = f"{module.stem}-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {module.stem}\\nVersion: 1.0\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        for path in pathlib.Path().glob("data/**/*"):
            if path.is_file():
                wheel.write(path, f"{module.stem}_{path}")
        wheel.writestr(f"{info}/RECORD", "".join(f"{file},,\\n" for file in wheel.namelist()))
    return name
"""


def wheel(folder, name, version="1.0", *, requires=(), code=None, tag="py3-none-any"):
    """A wheel with one module, and a command of the same name that prints its version."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{name}-{version}-{tag}.whl")
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}.py", code or f"def main(): print('{name} {version}')\n")
        archive.writestr(f"{info}/METADATA", "\n".join(metadata + [f"Requires-Dist: {r}" for r in requires]))
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


def project(folder, name, code="VALUE = 1\n"):
    """The source of a package that has to be built."""
    settings = f"""
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]
        [project]
        name = "{name}"
        version = "1.0"
    """
    return write_files(folder, {"pyproject.toml": settings, "backend.py": _BACKEND, f"{name}.py": code})
