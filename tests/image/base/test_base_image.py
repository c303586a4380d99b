import pytest

from cleanstage.errors import EnvironmentFailure
from cleanstage.image.base import base_image, debian
from cleanstage.watcher import SILENT, Watcher
from tests.support.mock_engine import mock_engine

RATE_LIMIT = "toomanyrequests: You have reached your pull rate limit"


@pytest.fixture
def engine(tmp_path):
    with mock_engine(tmp_path, architecture="arm64") as engine:
        yield engine


@pytest.fixture
def bootstraps(monkeypatch):
    asked = []

    def bootstrap(architecture, folder, _):
        asked.append(architecture)
        (folder / "debian.tar").write_bytes(b"files")
        return folder / "debian.tar"

    monkeypatch.setattr(debian, "bootstrap", bootstrap)
    return asked


def test_debian_comes_from_a_registry_that_answers_for_the_engines_architecture(engine, bootstraps):
    engine.add_image("debian:trixie-slim", Architecture="amd64")
    assert base_image.debian_image() == "debian:trixie-slim"
    assert [pull.query["platform"] for pull in engine.pulls] == ["linux/arm64"]
    assert bootstraps == []


def test_debian_is_bootstrapped_once_where_the_pull_is_refused_and_the_refusal_is_shown(engine, bootstraps):
    class Steps(Watcher):
        def doing(self, step):
            shown.append(step)

    shown = []
    engine.refuse_pulls(RATE_LIMIT)
    assert base_image.debian_image(Steps()) == base_image.debian_image() == "cleanstage-debian:trixie-arm64"
    assert (len(engine.pulls), bootstraps) == (1, ["arm64"])
    assert any(RATE_LIMIT in step for step in shown)


def test_where_both_ways_fail_the_pulls_cause_and_fix_come_first(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    engine.refuse_pulls(RATE_LIMIT)
    with pytest.raises(EnvironmentFailure, match=rf"(?s){RATE_LIMIT}.*no apt-get.*docker login.*docker load"):
        base_image.debian_image()


def test_a_full_disk_is_no_reason_to_bootstrap(engine, bootstraps):
    engine.refuse_pulls("failed to register layer: write /usr/bin/perl: no space left on device")
    with pytest.raises(EnvironmentFailure, match="no space left on device"):
        base_image.debian_image()
    assert bootstraps == []


def test_the_setting_skips_the_registry(engine, bootstraps, monkeypatch):
    monkeypatch.setenv("CLEANSTAGE_NO_REGISTRY", "1")
    base_image.debian_image()
    assert (engine.pulls, bootstraps) == ([], ["arm64"])


def test_a_host_without_apt_is_told_the_other_ways(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EnvironmentFailure, match=r"(?s)no apt-get.*docker load"):
        debian.bootstrap("amd64", tmp_path, SILENT)


def test_the_base_is_named_by_its_recipe_but_not_by_its_comments(tmp_path, monkeypatch):
    before, text = base_image.recipe(), base_image.dockerfile().read_text()
    monkeypatch.setattr(base_image, "dockerfile", lambda: tmp_path / "Dockerfile")
    base_image.dockerfile().write_text(f"# a remark\n{text}")
    assert base_image.recipe() == before
    base_image.dockerfile().write_text(f"{text}RUN true\n")
    assert base_image.recipe() != before
