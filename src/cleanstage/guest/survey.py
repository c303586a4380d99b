"""Fits a foreign image for the guest. Runs once, alone, under the Python that was copied into it.

What the image has of its own is preferred, and the copy of it is removed. Prints what was chosen.
"""

import glob
import json
import os
import shutil
import subprocess
import sys
import time

# Succeeds in a Python that is new enough, whole, and within every user's reach. Images often strip the
# standard library's bytecode, which every trial would then compile again.
_SUITS = """
import compileall, ctypes, hashlib, os, pathlib, re, socket, sqlite3, sys, zlib
assert sys.version_info >= (3, 11) and hasattr(os, "eventfd") and hasattr(os, "memfd_create")
assert ctypes.CDLL(None).prctl
real = pathlib.Path(sys.executable).resolve()
assert all(folder.stat().st_mode & 1 for folder in (*real.parents, *pathlib.Path(os.__file__).parents))
skipped = re.compile("/(site-packages|dist-packages|test|idlelib|lib2to3|tkinter|turtledemo)/")
compileall.compile_dir(os.path.dirname(os.__file__), quiet=2, rx=skipped)
print(real)
"""


def _output(argv: list[str], **env: str) -> str | None:
    try:
        done = subprocess.run(argv, env=os.environ | env, capture_output=True, text=True, timeout=300)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.strip()


def _has_postgres() -> bool:
    packaged = ("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/local/pgsql/bin")
    folders = [*os.get_exec_path(), *(folder for pattern in packaged for folder in glob.glob(pattern))]
    return any(all(os.access(f"{f}/{name}", os.X_OK) for name in ("initdb", "postgres")) for f in folders)


def _moves_the_clock(library: str, python: str) -> bool:
    faked = {"LD_PRELOAD": library, "FAKETIME": "+100000000", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    askers = ([python, "-c", "import time; time.sleep(0.001); print(int(time.time()))"], ["date", "+%s"])
    return all(int(_output(argv, **faked) or 0) > time.time() + 9e7 for argv in askers)


def _link_if_absent(path: str, target: str) -> None:
    if not os.path.lexists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, path)


def main(root: str) -> None:
    own_python = _output(["python3", "-I", "-c", _SUITS])
    python = own_python or sys.executable
    unneeded = [f"{root}/python"] if own_python else []
    if os.path.isdir(f"{root}/postgres"):
        if _has_postgres():
            unneeded.append(f"{root}/postgres")
        else:
            _link_if_absent("/usr/share/zoneinfo", f"{root}/postgres/share/zoneinfo")
            _link_if_absent("/usr/lib/locale/C.utf8", f"{root}/postgres/share/C.utf8")
    clock = None
    if os.path.isdir(f"{root}/clock"):
        libraries = glob.glob(f"{root}/clock/*") + glob.glob("/usr/lib/**/libfaketimeMT.so.1", recursive=True)
        clock = next((library for library in libraries if _moves_the_clock(library, python)), None)
    if not os.path.isdir("/tmp"):
        os.mkdir("/tmp")
        os.chmod("/tmp", 0o1777)
    for folder in unneeded:
        shutil.rmtree(folder)
    print(json.dumps({"python": python, "clock": clock, "shell": os.access("/bin/sh", os.X_OK)}))


if __name__ == "__main__":
    main(sys.argv[1])
