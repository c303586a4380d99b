import json

import pytest

from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.custom.build import built_image
from cleanstage.image.custom.named import named_image
from cleanstage.suite.backend import Build
from cleanstage.watcher import SILENT
from tests.support.commands import write_files
from tests.support.mock_engine import mock_engine


@pytest.fixture
def engine(tmp_path):
    with mock_engine(tmp_path, architecture="arm64") as engine:
        yield engine


def test_an_image_is_pulled_only_if_the_engine_lacks_it_for_the_platform(engine):
    engine.add_image("app:1")
    for platform in (None, "linux/arm64/v8", "linux/amd64", "linux/amd64"):
        assert named_image("app:1", platform, SILENT) == "app:1"
    assert [pull.query["platform"] for pull in engine.pulls] == ["linux/amd64"]


def test_a_pull_that_leaves_another_platform_is_refused(engine):
    engine.add_image("app:1")
    engine.answers["pull"] = (200, [{"status": "Image is up to date"}])
    with pytest.raises(InputError, match="pulled for linux/amd64, but the engine has it for arm64"):
        named_image("app:1", "linux/amd64", SILENT)


def test_the_base_has_no_other_platform(engine):
    with pytest.raises(InputError, match="not for linux/amd64"):
        named_image("base", "linux/amd64", SILENT)


def test_a_dockerfile_and_its_parent_are_made_for_the_platform(engine, tmp_path):
    recipe = "FROM app:1\nARG TARGETARCH BUILDARCH\n"
    build = Build(build=write_files(tmp_path / "context", {"Dockerfile": recipe}))
    tags = {built_image(build, platform, PrivatePaths([]), SILENT) for platform in (None, "linux/amd64")}
    asked = engine.sent("/build")[1].query
    assert (len(tags), asked["platform"], engine.pulls[1].query["platform"]) == (2, *["linux/amd64"] * 2)
    assert json.loads(asked["buildargs"]) == {"TARGETARCH": "amd64", "BUILDARCH": "arm64"}


def test_a_build_is_found_again_after_its_parent_was_loaded_into_another_image_store(engine, tmp_path):
    build = Build(build=write_files(tmp_path / "context", {"Dockerfile": "FROM app:1"}))
    for image_id in ("of the config", "of the manifest"):
        engine.add_image("app:1", Id=image_id)
        built_image(build, None, PrivatePaths([]), SILENT)
    assert len(engine.sent("/build")) == 1


def test_a_rate_limit_on_a_parent_is_no_fault_of_the_dockerfile(engine, tmp_path):
    engine.refuse_pulls("toomanyrequests: slow down")
    build = Build(build=write_files(tmp_path / "context", {"Dockerfile": "FROM app:1"}))
    with pytest.raises(EnvironmentFailure, match="cannot pull app:1: toomanyrequests"):
        built_image(build, None, PrivatePaths([]), SILENT)
