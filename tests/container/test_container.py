import contextlib
import re
import threading
from urllib.parse import urlsplit

import pytest
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.labels import LABEL_SESSION_ID, SESSION_ID

from cleanstage.container import attachment, engine
from cleanstage.container import container as containers
from cleanstage.container.container import Container
from cleanstage.errors import EnvironmentFailure
from cleanstage.image.base.base_image import base_image
from cleanstage.models.gateway import Gateway
from cleanstage.suite.loading.load import load
from cleanstage.trial import life
from cleanstage.trial.isolation import stages
from cleanstage.trial.preparing.preparer import Preparer
from tests.support.shop import REFUND, shell, write_suite


def spec_of(*steps):
    suite = load(write_suite(agents={"script": {"script": list(steps)}}))
    return Preparer(suite, "test-container").spec(suite.tasks[0], "script")


def bare(script):
    """A container in which a shell script stands for the guest."""
    return Container(base_image(), "test-container", resources=None, entrypoint=["bash", "-c", script])


def exists(container):
    return bool(engine.client().api.containers(all=True, filters={"id": container.id}))


@pytest.mark.docker
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sleep 600", "no answer to trial.logs within"),
        ("read -n 1; echo last words >&2", "last words"),
        ("echo first words >&2; read -n 1", "first words"),
        ("read -n 1; echo this is not a frame; sleep 600", "not a frame"),
    ],
)
def test_a_guest_that_is_silent_dead_or_garbled_is_an_error_and_is_removed(monkeypatch, script, cause):
    with bare(script) as container:
        monkeypatch.setattr(containers, "GRACE_SECONDS", 1 if "no answer" in cause else 60)
        with pytest.raises(EnvironmentFailure, match=cause):
            container.guest.trial.logs()
    assert not exists(container)


@pytest.mark.docker
def test_a_container_that_cannot_start_is_removed():
    container = Container(base_image(), "test-container", resources=None, entrypoint=["/nowhere"])
    with pytest.raises(EnvironmentFailure, match="failed to start a container"):
        container.start()
    assert container.id
    assert not exists(container)


@pytest.mark.docker
def test_a_trial_makes_one_container_and_asks_docker_for_nothing_else(monkeypatch):
    """No network, volume, image or reaper; no `exec`; and no `stop`, which waits out a grace period."""
    spec, api, asked = spec_of(REFUND, shell("true")), engine.client().api, []

    def send(request, real=api.send, **options):
        if request.method != "GET":
            asked.append(re.sub(r"^/v[\d.]+/|[0-9a-f]{64}/?", "", urlsplit(request.url).path))
        return real(request, **options)

    monkeypatch.setattr(api, "send", send)
    with Gateway() as gateway, stages() as staged:
        assert life.run_trial(spec, staged, gateway).status == "pass"
    assert sorted(asked) == ["containers/attach", "containers/create", "containers/start"]


@pytest.mark.docker
def test_an_image_that_is_gone_is_an_outage_and_is_not_pulled(monkeypatch):
    monkeypatch.setattr(engine.client().api, "pull", lambda *_, **__: pytest.fail("it was pulled"))
    with pytest.raises(EnvironmentFailure, match=r"(?i)no such image"):
        Container(f"sha256:{'0' * 64}", "test-container", resources=None).start()


@pytest.mark.docker
def test_a_container_that_was_given_a_network_is_refused_and_removed(monkeypatch):
    container = Container(base_image(), "test-container", resources=None, entrypoint=["cat"])
    api = engine.client().api

    def inspect(which, real=api.inspect_container):
        return real(which) | {"HostConfig": {"NetworkMode": "office"}}

    monkeypatch.setattr(api, "inspect_container", inspect)
    with pytest.raises(EnvironmentFailure, match="given the network office"), container:
        pass
    assert not exists(container)


@pytest.mark.docker
def test_a_busy_guest_exits_when_its_stream_closes():
    with life.opened(spec_of()) as trial, trial.container.open("files.run", command="sleep 600"):
        trial.container.guest.trial.logs()
        api = engine.client().api
        url = f"{api.base_url}/v{api.api_version}/containers/{trial.container.id}/wait?condition=removed"
        # Docker sends the headers once it is watching, and the body at the removal.
        with api.post(url, stream=True, timeout=60) as gone:
            trial.container.close()
            assert gone.json()["StatusCode"] == 0


@pytest.mark.docker
def test_a_container_killed_in_the_middle_is_an_outage_and_no_verdict():
    spec = spec_of(REFUND, shell("sleep 600"))
    with Gateway() as gateway, stages() as staged:
        enter = staged.enter

        @contextlib.contextmanager
        def doomed(spec):
            with enter(spec) as container:
                threading.Timer(1, engine.client().api.kill, [container.id]).start()
                yield container

        staged.enter = doomed
        record = life.run_trial(spec, staged, gateway)
    assert (record.status, record.stop_reason, record.checks) == ("env_error", None, [])
    assert "lost the container" in record.detail


@pytest.mark.docker
def test_a_trial_is_a_testcontainers_container_whatever_prefix_its_images_get(monkeypatch):
    monkeypatch.setattr(testcontainers_config, "hub_image_name_prefix", "mirror.invalid/")
    with life.opened(spec_of()) as trial:
        running = trial.container.docker_container
        assert isinstance(running, DockerContainer)
        assert running.get_wrapped_container().labels[LABEL_SESSION_ID] == SESSION_ID
        assert running.exec("cat /etc/hostname").exit_code == 0


@pytest.mark.docker
@pytest.mark.parametrize(("script", "ending"), [("read -n 1", "exited"), ("sleep 600", "killed")])
def test_the_engine_tells_how_a_container_ended(script, ending):
    with bare(script) as container:
        if ending == "killed":
            engine.client().api.kill(container.id)
        with pytest.raises(EnvironmentFailure, match="lost the container"):
            container.guest.trial.logs()
        assert container.ending() == ending


@pytest.mark.docker
def test_a_container_may_be_silent_for_longer_than_any_timeout_of_the_connection(monkeypatch):
    monkeypatch.setattr(attachment, "_WRITE_SECONDS", 1)
    with (
        bare("read -n 1; sleep 3; echo awake >&2") as container,
        pytest.raises(EnvironmentFailure, match="awake"),
    ):
        container.guest.trial.logs()
