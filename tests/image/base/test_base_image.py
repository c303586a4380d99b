import threading
import time
from types import SimpleNamespace

import docker.errors
import pytest

from cleanstage.container import images
from cleanstage.errors import EnvironmentFailure
from cleanstage.image.base import base_image, debian


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    """Stands for an arm64 daemon with no images, and notes what it is asked."""
    fake = SimpleNamespace(tags={}, asked=[], registry=True)

    def pull(tag, platform):
        fake.asked.append(f"pull {tag} for {platform}")
        if not fake.registry:
            raise docker.errors.APIError("no such host")

    def import_image(tar, repository, tag, changes):
        fake.tags[f"{repository}:{tag}"] = {"Architecture": "arm64"}

    connection = SimpleNamespace(
        images=SimpleNamespace(pull=pull), api=SimpleNamespace(import_image=import_image)
    )
    monkeypatch.setenv("CLEANSTAGE_CACHE", str(tmp_path))
    monkeypatch.delenv("CLEANSTAGE_NO_REGISTRY", raising=False)
    monkeypatch.setattr(base_image, "client", lambda: connection)
    monkeypatch.setattr(images, "inspect", fake.tags.get)
    monkeypatch.setattr(images, "architecture", lambda: "arm64")
    monkeypatch.setattr(debian, "bootstrap", lambda machine, *_: fake.asked.append(f"bootstrap {machine}"))
    return fake


def test_debian_comes_from_a_registry_that_answers_for_the_daemons_architecture(daemon):
    daemon.tags["debian:trixie-slim"] = {"Architecture": "amd64"}
    assert base_image.debian_image() == "debian:trixie-slim"
    assert daemon.asked == ["pull debian:trixie-slim for linux/arm64"]


def test_debian_is_bootstrapped_once_where_no_registry_answers(daemon):
    daemon.registry = False
    assert base_image.debian_image() == base_image.debian_image() == "cleanstage-debian:trixie-arm64"
    assert daemon.asked == ["pull debian:trixie-slim for linux/arm64", "bootstrap arm64"]


def test_the_setting_skips_the_registry(daemon, monkeypatch):
    monkeypatch.setenv("CLEANSTAGE_NO_REGISTRY", "1")
    base_image.debian_image()
    assert daemon.asked == ["bootstrap arm64"]


def test_an_image_that_many_ask_for_at_once_is_made_once(daemon):
    def make():
        daemon.asked.append("make")
        time.sleep(0.1)
        daemon.tags["one:1"] = {}

    threads = [threading.Thread(target=images.ensure, args=("one:1", make)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert daemon.asked == ["make"]


def test_a_host_without_apt_is_told_the_other_ways(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EnvironmentFailure, match=r"(?s)no apt-get.*docker load"):
        debian.bootstrap("amd64", tmp_path, print)


def test_the_base_is_named_by_its_recipe_but_not_by_its_comments(tmp_path, monkeypatch):
    before, text = base_image.recipe(), base_image.dockerfile().read_text()
    monkeypatch.setattr(base_image, "dockerfile", lambda: tmp_path / "Dockerfile")
    base_image.dockerfile().write_text(f"# a remark\n{text}")
    assert base_image.recipe() == before
    base_image.dockerfile().write_text(f"{text}RUN true\n")
    assert base_image.recipe() != before
