"""The base image's Python and PostgreSQL, made to run in an image that has neither, nor even glibc.

Each program is copied with its libraries, and is told in its own header to use those and no others.
"""

import shutil
import tempfile
from pathlib import Path

from cleanstage import settings
from cleanstage.container import images
from cleanstage.container.build_container import build_container
from cleanstage.errors import EnvironmentFailure
from cleanstage.files.digests import digest_data
from cleanstage.image.base.base_image import base_image, base_tag
from cleanstage.watcher import Watcher

ROOT = "/.cleanstage-runtime"
PYTHON = f"{ROOT}/python/bin/python3"
POSTGRES = f"{ROOT}/postgres/lib/postgresql/17/bin"

_SELF_CONTAINED = """
mkdir -p libs
find . -type f \\( -path '*/bin/*' -o -name '*.so' \\) -exec ldd {} + 2>/dev/null |
    awk '$2 == "=>" && $3 ~ /^\\// { print $3 }' | sort -u | xargs cp -L -t libs
cp -L "$(patchelf --print-interpreter /bin/true)" ../ld
# Threads and the C library load these by name when they need them.
cp -L /usr/lib/*/libgcc_s.so.1 libs
programs=$(find . -type f -path '*/bin/*')
patchelf --force-rpath --set-rpath "$PWD/libs" $programs
# No longer than the name that it replaces: making room twice breaks Debian's Python.
patchelf --set-interpreter "$(dirname "$PWD")/ld" $programs
for program in $programs; do $program --version; done
"""
RECIPES: dict[str, str] = {
    "python": """
        mkdir -p bin lib share && cp -L /usr/bin/python3 bin && ln -s python3 bin/python
        cp -a /usr/lib/python3.13 lib && rm -rf lib/python3.13/sitecustomize.py lib/python3.13/test
    """
    + _SELF_CONTAINED,
    "postgres": """
        mkdir -p lib/postgresql/17/bin share/postgresql && cp -aL /usr/share/postgresql/17 share/postgresql
        cp -a /usr/lib/postgresql/17/lib lib/postgresql/17 && rm -f lib/postgresql/17/lib/llvmjit*
        for name in initdb postgres psql pg_dump pg_restore; do
            cp /usr/lib/postgresql/17/bin/$name lib/postgresql/17/bin
        done
        # Both are looked for at fixed paths, and are linked there if the image has none.
        cp -a /usr/share/zoneinfo share && cp -a /usr/lib/locale/C.utf8 share
    """
    + _SELF_CONTAINED,
    "clock": "cp /usr/lib/*/faketime/libfaketimeMT.so.1 .",
}


def version() -> str:
    return digest_data([base_tag(), RECIPES])[:24]


def part_tar(part: str, watcher: Watcher) -> Path:
    """A tar file, kept in the cache, that unpacks in `/`."""
    tar = settings.cache_dir("runtime") / f"{part}-{version()}.tar"
    with images.exclusive(tar.name, watcher):
        if not tar.exists():
            script = f"mkdir -p {ROOT}/{part} && cd {ROOT}/{part}\n{RECIPES[part]}"
            with (
                build_container(base_image(watcher), ["sh", "-ec", script]) as container,
                tempfile.TemporaryFile() as out,
            ):
                try:
                    container.run()
                except images.BuildFailure as failure:
                    raise EnvironmentFailure(
                        f"cannot copy {part} from the base image:\n{failure.log}"
                    ) from None
                container.get(ROOT, out)
                with tar.with_suffix(".partial").open("wb") as file:
                    shutil.copyfileobj(out, file)
            tar.with_suffix(".partial").replace(tar)
    return tar
