"""Images unlike the base, made from Debian's packages, since tests pull nothing."""

import functools
import io
import tarfile

from cleanstage.container import images
from cleanstage.container.build_container import build_container
from cleanstage.container.engine import client
from cleanstage.image.base.base_image import base_image

_BUSYBOX = """
apt-get update -qq && cd /tmp && apt-get download -qq busybox-static && dpkg-deb -x busybox*.deb unpacked
mkdir -p /out/bin /out/etc /out/data && cp unpacked/usr/bin/busybox /out/bin && echo kept > /out/data/file
for name in $(/out/bin/busybox --list); do [ $name = busybox ] || ln -s busybox /out/bin/$name; done
"""


@functools.cache
def busybox():
    """No Python, C library or /etc/passwd; and a user, a volume and an entry point that are in the way."""

    def make():
        packed, root = io.BytesIO(), io.BytesIO()
        with build_container(base_image(), ["sh", "-ec", _BUSYBOX], network=True) as container:
            container.run()
            container.get("/out", packed)
        with tarfile.open(fileobj=packed) as source, tarfile.open(fileobj=root, mode="w") as target:
            for entry in source.getmembers()[1:]:
                content = source.extractfile(entry) if entry.isfile() else None
                entry.name = entry.name.removeprefix("out/")
                target.addfile(entry, content)
        changes = ["USER 1234", "VOLUME /data", 'ENTRYPOINT ["false"]', 'ENV GREETING="a \\"b\\" \\$c"']
        client().api.import_image_from_data(root.getvalue(), "test-busybox", "1", changes=changes)

    return images.ensure("test-busybox:1", make)
