"""Adds bytecode to installed packages. Without it, every trial would compile all that it imports."""

import shutil
import tarfile
import tempfile
from pathlib import Path

from cleanstage.container import images
from cleanstage.container.build_container import build_container
from cleanstage.errors import EnvironmentFailure
from cleanstage.watcher import Watcher

# Works in memory, and crosses the storage driver as one file each way. What does not compile is left alone.
_COMPILE = """import compileall, py_compile, tarfile
with tarfile.open("/plain.tar") as plain:
    site = plain.getnames()[0]
    plain.extractall("/")
unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
compileall.compile_dir("/" + site, quiet=2, workers=0, invalidation_mode=unchecked)
with open("/compiled.tar", "wb", 2**20) as out, tarfile.open(fileobj=out, mode="w") as tar:
    tar.add("/" + site, site)"""


def with_bytecode(plain: Path, folder: str, image: str, watcher: Watcher) -> Path:
    """A tar file beside `plain`, whose entries lie below `folder`, compiled by the image's Python."""
    compiled = plain.with_suffix(".compiled")
    with images.exclusive(compiled.name, watcher):
        if compiled.exists():
            return compiled
        watcher.doing("Compiling the packages to bytecode")
        command = ["python3", "-I", "-W", "ignore", "-c", _COMPILE]
        with (
            build_container(image, command, in_memory=[folder]) as container,
            tempfile.TemporaryFile() as wrapped,
        ):
            with tarfile.open(fileobj=wrapped, mode="w") as archive:
                archive.add(plain, "plain.tar")
            wrapped.seek(0)
            container.put(wrapped)
            try:
                container.run()
            except images.BuildFailure as failure:
                raise EnvironmentFailure(f"cannot compile the packages:\n{failure.log}") from None
            wrapped.seek(0)
            wrapped.truncate()
            container.get("/compiled.tar", wrapped)
            with tarfile.open(fileobj=wrapped) as archive, plain.with_suffix(".partial").open("wb") as out:
                content = archive.extractfile("compiled.tar")
                assert content
                shutil.copyfileobj(content, out)
        return plain.with_suffix(".partial").replace(compiled)
