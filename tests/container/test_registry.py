import base64
import json

import pytest
from testcontainers.core.config import testcontainers_config

from cleanstage.container import registry
from cleanstage.errors import CleanstageError, EnvironmentFailure, InputError
from tests.support.mock_engine import mock_engine

IMAGE = "registry.example/team/app:1"
PREFIX = "TESTCONTAINERS_HUB_IMAGE_NAME_PREFIX"


@pytest.fixture
def engine(tmp_path):
    with mock_engine(tmp_path) as engine:
        yield engine


def logins(host, pair):
    return {"auths": {host: {"auth": base64.b64encode(pair.encode()).decode()}}}


@pytest.mark.parametrize("status", [200, 404, 500])
@pytest.mark.parametrize(
    ("words", "kind", "fix"),
    [
        ("toomanyrequests: You have reached your pull rate limit", EnvironmentFailure, "limits pulls"),
        ("unexpected status from HEAD request: 429 Too Many Requests", EnvironmentFailure, "limits pulls"),
        ("unauthorized: incorrect username or password", EnvironmentFailure, "logout registry.example"),
        ("denied: Your authorization token has expired", EnvironmentFailure, "login registry.example"),
        ("write /var/lib/docker/tmp/blob: no space left on device", EnvironmentFailure, "clean --images"),
        ("no matching manifest for linux/arm64/v8 in the manifest list", InputError, "world.platform"),
        ("no match for platform in manifest: not found", InputError, "world.platform"),
        ("pull access denied for app, repository does not exist", InputError, "name and tag"),
        ("manifest for app:1 not found: manifest unknown", InputError, "name and tag"),
        ("dial tcp: lookup registry.example: no such host", EnvironmentFailure, "reach registry.example"),
        ("some {other} trouble", EnvironmentFailure, "docker load"),
    ],
)
def test_a_refused_pull_gives_the_engines_words_and_the_fix(engine, status, words, kind, fix):
    engine.refuse_pulls(words, status=status)
    with pytest.raises(kind) as caught:
        registry.pull(IMAGE)
    assert caught.value.cause.endswith(words)
    assert fix in caught.value.mend


@pytest.mark.parametrize("events", [[{"error": "unexpected EOF"}], [{"status": "Pulling"}, None]])
def test_a_pull_that_breaks_off_is_no_success(engine, events):
    engine.answers["pull"] = (200, events)
    with pytest.raises(EnvironmentFailure, match=f"pull {IMAGE}"):
        registry.pull(IMAGE)


@pytest.mark.parametrize(
    ("name", "repository", "tag"),
    [
        ("app", "app", "latest"),
        ("localhost:5000/app", "localhost:5000/app", "latest"),
        ("app@sha256:12ab", "app", "sha256:12ab"),
    ],
)
def test_one_tag_is_pulled_and_never_all(engine, name, repository, tag):
    assert registry.pull(name, "linux/arm64") == name
    assert engine.pulls[0].query == {"fromImage": repository, "tag": tag, "platform": "linux/arm64"}


@pytest.mark.parametrize(
    ("prefix", "name", "pulled"),
    [
        ("mirror.example/hub/", "app:1", "mirror.example/hub/app:1"),
        ("mirror.example", "team/app:1", "mirror.example/team/app:1"),
        ("mirror.example/hub/", IMAGE, IMAGE),
        ("mirror.example/hub/", "docker.io/team/app:1", "docker.io/team/app:1"),
    ],
)
def test_a_name_without_a_registry_is_pulled_from_the_mirror(engine, monkeypatch, prefix, name, pulled):
    monkeypatch.setenv(PREFIX, prefix)
    assert registry.local_name(name) is None
    assert registry.pull(name) == registry.local_name(name) == pulled
    assert list(engine.images) == [pulled]


def test_the_properties_name_a_mirror_too_and_the_variable_and_a_local_image_come_first(engine, monkeypatch):
    testcontainers_config.tc_properties["hub.image.name.prefix"] = "filed.example\\:5000/"
    assert registry.pull("app:1") == "filed.example:5000/app:1"
    monkeypatch.setenv(PREFIX, "set.example/")
    assert registry.pull("app:1") == "set.example/app:1"
    engine.add_image("app:1")
    assert registry.local_name("app:1") == "app:1"


def test_a_login_in_the_variable_comes_first_and_goes_to_its_own_registry_alone(
    engine, tmp_path, monkeypatch
):
    filed = logins("registry.example", "filed:one")
    filed["auths"] |= logins("https://index.docker.io/v1/", "hub:two")["auths"]
    (tmp_path / "config.json").write_text(json.dumps(filed))
    monkeypatch.setenv("DOCKER_AUTH_CONFIG", json.dumps(logins("registry.example", "set:with:colons")))
    for name in (IMAGE, "app:1", "other.example/app:1"):
        registry.pull(name)
    own, hub, other = (pull.decoded("X-Registry-Auth") for pull in engine.pulls)
    assert (own["username"], own["password"], hub["username"], other) == ("set", "with:colons", "hub", None)


@pytest.mark.parametrize("text", ["hunter2", '["hunter2"]', '{"auths": {"a": {"auth": "hunter2"}}}'])
def test_a_variable_that_cannot_be_read_is_named_but_not_quoted(engine, monkeypatch, text):
    monkeypatch.setenv("DOCKER_AUTH_CONFIG", text)
    with pytest.raises(CleanstageError, match="DOCKER_AUTH_CONFIG") as caught:
        registry.pull(IMAGE)
    assert "hunter2" not in str(caught.value)


def use_helper(folder, monkeypatch, script):
    (folder / "config.json").write_text('{"credsStore": "test"}')
    monkeypatch.setenv("PATH", str(folder))
    if script:
        (folder / "docker-credential-test").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "docker-credential-test").chmod(0o755)


def test_a_credential_helper_gives_the_login(engine, tmp_path, monkeypatch):
    use_helper(tmp_path, monkeypatch, """echo '{"Username": "helped", "Secret": "s"}'""")
    registry.pull(IMAGE)
    assert engine.pulls[0].decoded("X-Registry-Auth")["Username"] == "helped"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("script", [None, "echo locked; exit 1", "echo not json"])
def test_a_broken_helper_stops_no_public_pull_and_is_named_at_a_refusal(
    engine, tmp_path, monkeypatch, script
):
    use_helper(tmp_path, monkeypatch, script)
    assert registry.pull(IMAGE) == IMAGE
    assert registry.logins_for([IMAGE]) == {}
    engine.refuse_pulls("unauthorized: authentication required")
    with pytest.raises(EnvironmentFailure, match=r"docker-credential-test .*credsStore"):
        registry.pull(IMAGE)
