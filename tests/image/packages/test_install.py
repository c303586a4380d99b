import pytest

from cleanstage.container import images
from cleanstage.container.build_container import build_container
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.base.base_image import base_image
from cleanstage.image.packages.install import PipList, with_pip
from cleanstage.suite.packages import Local
from tests.support.wheels import wheel


@pytest.mark.docker
def test_a_shared_list_is_on_the_paths_and_is_not_installed_twice(tmp_path):
    packages = PipList([Local(path=wheel(tmp_path, "alpha"))], PrivatePaths([]))
    image = with_pip(base_image(), shared=packages)
    with build_container(
        image, ["su", "-m", "-s", "/bin/sh", "nobody", "-c", "$PYTHONPATH/bin/alpha"]
    ) as container:
        assert container.run() == "alpha 1.0"
    assert images.get(image).variables["PATH"].startswith(images.get(image).variables["PYTHONPATH"])
    assert with_pip(image, packages, shared=packages) == image
