"""Installs Python packages for a container's Python, on the host, whose index and certificates work.

The result is a tar file in the cache. Only a source package with compiled code needs a build container.
"""

import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from cleanstage import settings
from cleanstage.container import images
from cleanstage.container.build_container import build_container, network_script, tar_of
from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.files.content import pack
from cleanstage.files.digests import digest_data
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.source_lines import SourceLines
from cleanstage.image.packages import index, requirements, withheld
from cleanstage.image.packages.probe import Python
from cleanstage.suite.packages import Local
from cleanstage.watcher import Watcher

_NEEDS_COMPILER = re.compile(
    r"not compatible with the target|build_ext|pg_config|pkg-config|\b(gcc|cc|clang|cargo|meson|cmake)\b",
    re.I,
)
_UNREACHABLE = re.compile(
    r"error sending request|dns error|tcp connect error|timed out|invalid peer cert", re.I
)
_COMPILER = """if command -v apt-get >/dev/null; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq gcc g++ make libc6-dev {headers}
elif command -v apk >/dev/null; then apk add -q build-base {headers}; fi >/dev/null"""


def site_tar(
    packages: Sequence[str | Local],
    python: Python,
    image: str,
    name: str,
    watcher: Watcher,
    lines: SourceLines,
    private_paths: PrivatePaths,
) -> Path:
    """A tar file of the installed packages, whose entries all lie under `name`."""
    key = digest_data([name, python.version, python.platform, *withheld.key(packages, private_paths)])
    tar = settings.cache_dir("packages") / f"{key[:24]}.tar"
    with images.exclusive(tar.name, watcher):
        if not tar.exists():
            inputs = requirements.watched(packages, name)
            watcher.doing(f"Installing {describe(packages)}")
            with tempfile.TemporaryDirectory(dir=tar.parent) as scratch:
                job = _Job(packages, python, Path(scratch), lines)
                job.install(image, private_paths, watcher)
                withheld.remove_from(Path(scratch, "site"), packages, private_paths)
                inputs.check()
                with open(Path(scratch, "tar"), "wb") as out:
                    _pack(Path(scratch, "site"), name, out)
                Path(scratch, "tar").replace(tar)
    return tar


def describe(packages: Sequence[str | Local]) -> str:
    return _masked(", ".join(item if isinstance(item, str) else item.path.name for item in packages))


def _masked(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "****@", text)


class _Job:
    def __init__(
        self, packages: Sequence[str | Local], python: Python, scratch: Path, lines: SourceLines
    ) -> None:
        self.packages, self.python, self.scratch = packages, python, scratch
        self.source_lines = lines
        self.variables, self.options = index.uv_settings()
        files = [item.path for item in packages if isinstance(item, Local) and item.path.is_file()]
        self.folder = requirements.working_folder(packages) or scratch
        self.file = files[0] if len(packages) == len(files) == 1 else None
        self.arguments = [argument for item in packages for argument in self._arguments(item)]

    def _arguments(self, item: str | Local) -> list[str]:
        if isinstance(item, str):
            return [item]
        path = item.path
        if path.is_dir() or path.name.endswith(requirements.ARCHIVES):
            return [f"{path}{item.extras}"]
        extras = [f"--extra={extra}" for extra in re.findall(r"[\w.-]+", item.extras)]
        if path.name == "uv.lock":
            export = ["export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "--no-editable"]
            lines: list[str] | None = self._uv(*export, *extras, folder=path.parent).splitlines()
        else:
            lines = requirements.lines_of_lock(path)
        if lines is None:
            return ["-r", str(path), *extras]
        pins = self.scratch / f"{digest_data(lines)[:12]}.txt"
        pins.write_text(
            "\n".join(f"{path.parent}/{line}" if line.startswith(".") else line for line in lines)
        )
        return ["-r", str(pins)]

    def install(self, image: str, private_paths: PrivatePaths, watcher: Watcher) -> None:
        # uv keeps what it built of a folder until its pyproject.toml changes, and we know better.
        edited = requirements.holds_code(self.packages)
        try:
            self._install(self.scratch / "site", *self.arguments, *["--refresh"] * edited)
        except InputError as error:
            if not _NEEDS_COMPILER.search(error.cause):
                raise
        else:
            if not _compiled_here(self.scratch / "site"):
                return
        watcher.doing(f"Compiling {describe(self.packages)} in a container")
        shutil.rmtree(self.scratch / "site")
        self._compile(image, private_paths)

    def _install(self, target: Path, *arguments: str) -> None:
        target.mkdir(exist_ok=True)
        self._uv(
            *("pip", "install", "--no-editable", "--link-mode=copy", f"--target={target}", *self.options),
            *(f"--python-version={self.python.version}", f"--python-platform={self.python.platform}"),
            *arguments,
        )

    def _uv(self, command: str, *arguments: str, folder: Path | None = None) -> str:
        import uv

        done = subprocess.run(
            [uv.find_uv_bin(), "--color=never", "--quiet", "--no-python-downloads", command, *arguments],
            cwd=folder or self.folder,
            env=os.environ | self.variables | ({"UV_PYTHON": sys.executable} if command == "pip" else {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise self._failure(done.stderr)
        return done.stdout

    def _failure(self, log: str) -> Exception:
        lines = [
            line for line in _masked(log).splitlines() if line.strip() and not line.startswith("warning")
        ]
        shown = lines if len(lines) <= 30 else [*lines[:5], "...", *lines[-25:]]
        cause = f"cannot install {describe(self.packages)}:\n" + "\n".join(shown)
        if _UNREACHABLE.search(log):
            return EnvironmentFailure(cause, mend="Check the network, and the index in `pip config list`.")
        mend = (
            f"Check the names and versions under `pip`. They must exist for Python {self.python.version} on "
            f"{self.python.platform}. A library that a package is compiled against goes under `apt`."
        )
        if self.file:
            return InputError(cause, file=self.file, mend=mend)
        # A world's list may be written in two places, the suite and a task. The task's part comes last.
        named = [number for number, package in enumerate(self.packages) if _is_named(package, lines)]
        return self.source_lines.error(cause, mend, *named[-1:])

    def _compile(self, image: str, private_paths: PrivatePaths) -> None:
        """Runs the same install in a container that is thrown away, and the index's secrets with it."""
        self._install(self.scratch / "uv", "uv")
        bundle = self.variables.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile
        links = [
            Path(link) for link in self.variables.get("UV_FIND_LINKS", "").split(",") if os.path.isdir(link)
        ]
        paths = [*requirements.local_paths(self.packages), *self.scratch.glob("*.txt"), *links]
        paths += [Path(bundle)] if bundle else []
        install = ["/tmp/uv", "pip", "install", "-q", "--no-editable", "--target=/tmp/site", *self.options]
        script = [
            _COMPILER.format(headers="python3-dev" * self.python.executable.startswith("/usr/bin/")),
            f"mkdir -p {shlex.quote(str(self.folder))} && cd {shlex.quote(str(self.folder))}",
            shlex.join([*install, f"--python={self.python.executable}", *self.arguments]),
        ]
        programs = {
            "/tmp/uv": (self.scratch / "uv/bin/uv").read_bytes(),
            "/tmp/compile": network_script("\n".join(script)),
        }
        env = self.variables | ({"SSL_CERT_FILE": bundle} if bundle else {})
        with build_container(image, ["sh", "/tmp/compile"], network=True, env=env) as container:
            container.put(tar_of(programs, 0o755))
            for path in paths:
                if path.is_dir():
                    container.put(tar_of({f"{path}/.keep": b""}))
                    left_out = withheld.from_build_container(path, private_paths)
                    container.put(pack(path, private_paths=left_out), str(path))
                else:
                    container.put(tar_of({str(path): path.read_bytes()}))
            try:
                container.run()
            except images.BuildFailure as failure:
                raise self._failure(failure.log) from None
            with tempfile.TemporaryFile() as built:
                container.get("/tmp/site", built)
                with tarfile.open(fileobj=built) as archive:
                    try:
                        archive.extractall(self.scratch, filter="data")
                    except tarfile.FilterError as error:
                        raise self._failure(str(error)) from None


def _is_named(package: str | Local, log: list[str]) -> bool:
    name = package.path.name if isinstance(package, Local) else re.split(r"[^\w.-]", package)[0]
    # The installer writes `Our_SDK` as `our-sdk`.
    spelled = "[-_.]+".join(map(re.escape, re.split(r"[-_.]+", name)))
    return any(re.search(rf"(?i)(?<![\w-]){spelled}(?![\w-])", line) for line in log)


def _compiled_here(site: Path) -> bool:
    """Whether uv compiled a package against the host's libraries, as it does where the Pythons match."""
    wheels = (mark.with_name("WHEEL").read_bytes() for mark in site.glob("*.dist-info/uv_build.json"))
    return any(re.search(rb"(?m)^Tag: .*-linux_", wheel) for wheel in wheels)


def _pack(site: Path, name: str, out: IO[bytes]) -> None:
    for script in site.glob("bin/*"):
        # The installer names the Python that it ran, in one line or, for a long path, in three.
        if script.is_file():
            launcher = rb"\A#!(/bin/sh\n'''exec'.*\n' '''|.*python.*)\n"
            script.write_bytes(re.sub(launcher, b"#!/usr/bin/env python3\n", script.read_bytes()))

    def plain(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid = entry.gid = entry.mtime = 0
        entry.uname = entry.gname = ""
        entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
        return entry

    with tarfile.open(fileobj=out, mode="w|") as archive:
        archive.add(site, name.lstrip("/"), filter=plain)
