"""A minimal Debian as a tar file, made from Debian's packages where no registry answers.

mmdebstrap does the work. It runs from its unpacked package, with its own Perl and Debian's keys beside it,
and apt keeps its lists in a private folder, so nothing on the host is installed or changed.
"""

import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable
from pathlib import Path

from cleanstage.errors import EnvironmentFailure
from cleanstage.watcher import Watcher

RELEASE = "trixie"
_MEND = (
    f"Let Docker reach a registry, or bring debian:{RELEASE}-slim with `docker load`. Without either, "
    "the host must be Debian or Ubuntu, reach a Debian mirror (CLEANSTAGE_DEBIAN_MIRROR names one), and run "
    "this as root or have the package uidmap."
)


def bootstrap(architecture: str, folder: Path, watcher: Watcher) -> Path:
    """Works in the empty `folder`, and returns the tar file in it."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise EnvironmentFailure("cannot bootstrap Debian for the base image: no apt-get here", mend=_MEND)
    watcher.doing("Fetching mmdebstrap")
    tools = unpack_tools(folder)
    mirror = os.environ.get("CLEANSTAGE_DEBIAN_MIRROR")
    tar = folder / "debian.tar"
    command = [
        *mmdebstrap(tools),
        "--variant=apt",
        f"--architectures={architecture}",
        f"--keyring={tools}/usr/share/keyrings",
        '--aptopt=Acquire::Retries "3"',
        '--aptopt=Acquire::Languages "none"',
        "--dpkgopt=force-unsafe-io",
        RELEASE,
        str(tar),
        *([f"deb {mirror} {RELEASE} main"] if mirror else []),
    ]
    _run(
        command,
        folder,
        lambda line: watcher.doing(f"Bootstrapping Debian: {line[3:]}") if line.startswith("I: ") else None,
    )
    return tar


def unpack_tools(folder: Path) -> Path:
    for part in ("lists/partial", "cache/archives/partial", "debs"):
        (folder / part).mkdir(parents=True)
    (folder / "status").touch()
    # Read after the host's own settings, whose hooks would write outside this folder.
    (folder / "apt.conf").write_text(
        f'Dir::State::lists "{folder}/lists"; Dir::State::status "{folder}/status";\n'
        f'Dir::Cache "{folder}/cache"; Acquire::Languages "none"; Acquire::Retries "3";\n'
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
        'Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";\n'
    )
    private = ["-c", str(folder / "apt.conf")]
    # A third party's source may fail to update. If Debian's does, the download below says so.
    subprocess.run(["apt-get", *private, "update"], stdin=subprocess.DEVNULL, capture_output=True)
    depends = _run(["apt-cache", *private, "depends", "--important", "perl"], folder)
    perl = re.findall(r"Depends: (\S*perl\S*)", depends)
    _run(["apt-get", *private, "download", "mmdebstrap", "debian-archive-keyring", *perl], folder / "debs")
    tools = folder / "tools"
    for package in (folder / "debs").iterdir():
        _run(["dpkg-deb", "--extract", str(package), str(tools)], folder)
    return tools


def mmdebstrap(tools: Path) -> list[str]:
    """The command. `-I` stands in for PERL5LIB, which would reach the scripts inside the new system."""
    libraries = [
        *tools.glob("usr/lib/*/perl-base"),
        *tools.glob("usr/lib/*/perl/*"),
        *tools.glob("usr/share/perl/*"),
    ]
    return [
        str(tools / "usr/bin/perl"),
        *(f"-I{path}" for path in libraries),
        str(tools / "usr/bin/mmdebstrap"),
    ]


def _run(command: list[str], folder: Path, on_line: Callable[[str], object] = lambda line: None) -> str:
    lines: deque[str] = deque(maxlen=20)
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        assert process.stdout
        for line in process.stdout:
            lines.append(line.rstrip())
            on_line(lines[-1])
    output = "\n".join(lines)
    if process.returncode:
        raise EnvironmentFailure(f"cannot bootstrap Debian for the base image:\n{output}", mend=_MEND)
    return output
