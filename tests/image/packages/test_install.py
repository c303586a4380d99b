import uuid

import pytest

from cleanstage.container import images
from cleanstage.container.build_container import build_container, tar_of
from cleanstage.container.engine import client
from cleanstage.image.base.base_image import base_image
from cleanstage.image.packages import layers
from cleanstage.image.packages.install import with_packages
from cleanstage.suite.packages import Local
from tests.support.images import busybox
from tests.support.wheels import wheel

pytestmark = pytest.mark.docker


def test_a_shared_list_is_on_the_paths_and_is_not_installed_twice(tmp_path):
    packages = [Local(path=wheel(tmp_path, "alpha"))]
    image = with_packages(base_image(), shared=packages)
    with build_container(
        image, ["su", "-m", "-s", "/bin/sh", "nobody", "-c", "$PYTHONPATH/bin/alpha"]
    ) as shop:
        assert shop.run() == "alpha 1.0"
    assert images.variables(image)["PATH"].startswith(images.variables(image)["PYTHONPATH"])
    assert with_packages(image, packages, shared=packages, progress=pytest.fail) == image


@pytest.mark.parametrize("way", ["load", "commit"])
def test_a_layer_is_the_same_whether_it_is_loaded_or_committed(way, tmp_path, monkeypatch):
    parent = busybox()
    if way == "commit":
        monkeypatch.setattr(layers, "_load", lambda *_: None)
    (tmp_path / "layer.tar").write_bytes(tar_of({"new/file": b"added"}))
    tag = f"test-layer:{uuid.uuid4().hex}"
    layers.add(parent, [tmp_path / "layer.tar"], tag, "test", {"mark": "1"}, {"WORD": "hello"})
    with build_container(tag, ["sh", "-c", "echo $WORD $GREETING; cat /new/file"]) as shop:
        assert shop.run() == 'hello a "b" $c\nadded'
    config = images.details(tag)["Config"]
    assert (config["Entrypoint"], config["Labels"]["mark"]) == (["false"], "1")
    client().api.remove_image(tag)
