import io
import threading
import uuid

import pytest

from cleanstage.container import dockerfile_build, images, layers, leftovers, transfer
from cleanstage.container.build_container import build_container, tar_of
from cleanstage.container.engine import client
from cleanstage.errors import EnvironmentFailure, InputError
from tests.support.images import busybox
from tests.support.mock_engine import mock_engine

FULL = "write /var/lib/docker/tmp/layer: no space left on device"


@pytest.fixture
def engine(tmp_path):
    with mock_engine(tmp_path) as engine:
        yield engine


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "images.tar").write_bytes(b"layers")
    return tmp_path / "images.tar"


def build(**options):
    dockerfile_build.build(io.BytesIO(b"context"), "built:1", "test", print, {}, **options)


def test_an_images_content_key_follows_its_files_and_settings_but_not_how_an_engine_reports_them(engine):
    config = {"Env": ["A=1"], "Cmd": ["sh"]}
    engine.add_image("classic", Config=config | {"User": "", "Labels": None, "Hostname": "1a2b"})
    engine.add_image("containerd", Config=config | {"Labels": {}})
    assert images.get("classic").id != images.get("containerd").id
    assert images.get("classic").content_key == images.get("containerd").content_key
    engine.add_image("files", Config=config, RootFS={"Layers": ["b"]})
    engine.add_image("machine", Config=config, Architecture="arm64")
    for key, value in {"Env": ["A=2"], "User": "app", "WorkingDir": "/a", "Labels": {"a": "b"}}.items():
        engine.add_image(key, Config=config | {key: value})
    assert len({images.get(name).content_key for name in engine.images}) == len(engine.images) - 1


def test_an_image_that_many_ask_for_at_once_is_made_once(engine):
    waiting, made = threading.Semaphore(0), []

    class Waiting:
        def doing(self, _):
            waiting.release()

    def make():
        made.append([waiting.acquire(timeout=300) for _ in range(3)])
        engine.add_image("one:1")

    threads = [threading.Thread(target=images.ensure, args=("one:1", make, Waiting())) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert made == [[True] * 3]


@pytest.mark.parametrize(
    "lines",
    [
        ["Loaded image: a:1\n", "Loaded image: team/b:2\n"],
        ["Loaded image: docker.io/library/a:1,localhost/team/b:2"],
    ],
    ids=["Docker", "Podman"],
)
def test_a_load_gives_each_tag(engine, archive, lines):
    engine.answers["/images/load"] = (200, [{"stream": line} for line in lines])
    assert transfer.load(archive) == ["a:1", "team/b:2"]


def test_our_images_are_known_under_podmans_names(engine):
    listed = {
        "RepoTags": ["docker.io/library/cleanstage-world:1", "mine:1"],
        "Labels": {images.LABEL: "world"},
    }
    engine.answers["/images/json"] = (200, [[listed | {"Created": 1}]])
    assert leftovers.our_images() == [leftovers.OurImage(["cleanstage-world:1"], "world")]


@pytest.mark.parametrize("failure", [{"error": "bad layer"}, {"errorDetail": {"message": "bad layer"}}])
def test_a_failure_late_in_a_stream_is_not_lost(engine, archive, failure):
    events = [{"stream": "Step 2/2 : RUN x\n"}, {"stream": "Loaded image: a:1\n"}, failure]
    engine.answers = dict.fromkeys(["/images/load", "/images/create", "/build"], (200, events))
    with pytest.raises(InputError, match=r"images\.tar: Docker cannot load it: bad layer"):
        transfer.load(archive)
    with pytest.raises(EnvironmentFailure, match="import a:1: bad layer"):
        images.import_files(b"files", "a:1", "test")
    with pytest.raises(images.BuildFailure, match="bad layer") as caught:
        build()
    assert caught.value.step == 2


@pytest.mark.parametrize("answer", [(500, [{"message": FULL}]), (200, [{"errorDetail": {"message": FULL}}])])
def test_a_full_disk_is_not_put_down_to_the_file_or_the_dockerfile(engine, archive, answer):
    engine.answers = dict.fromkeys(["/images/load", "/build"], answer)
    for step in (lambda: transfer.load(archive), build):
        with pytest.raises(EnvironmentFailure, match=f"{FULL}\nMend: .*clean --images"):
            step()


def test_a_save_that_the_engine_breaks_off_is_its_failure_and_leaves_no_file(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "with_ancestors", sorted)
    engine.answers["/images/get"] = (200, ["the start", None])
    with pytest.raises(EnvironmentFailure, match="Docker failed to save the images"):
        transfer.save(["any:1"], tmp_path / "saved/images.tar")
    assert list((tmp_path / "saved").iterdir()) == []


def test_a_build_runs_no_credential_helper_but_for_the_images_that_it_may_pull(engine, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"credsStore": "gone", "credHelpers": {"own.example": "own"}}')
    helper = tmp_path / "docker-credential-own"
    helper.write_text(f"""#!/bin/sh\n: > {tmp_path}/ran\necho '{{"Username": "me", "Secret": "s"}}'\n""")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    build()
    assert not (tmp_path / "ran").exists()
    build(may_pull=["debian:13", "own.example/app:1"])
    plain, pulling = (request.decoded("X-Registry-Config") for request in engine.sent("/build"))
    assert (plain, list(pulling)) == ({}, ["own.example"])


@pytest.mark.docker
@pytest.mark.parametrize("way", ["load", "commit"])
def test_a_layer_is_the_same_whether_it_is_loaded_or_committed(way, tmp_path, monkeypatch):
    parent = busybox()
    if way == "commit":
        monkeypatch.setattr(layers, "_load", lambda *_: None)
    (tmp_path / "layer.tar").write_bytes(tar_of({"new/file": b"added"}))
    tag = f"test-layer:{uuid.uuid4().hex}"
    layers.add(parent, [tmp_path / "layer.tar"], tag, "test", {"mark": "1"}, {"WORD": "hello"})
    with build_container(tag, ["sh", "-c", "echo $WORD $GREETING; cat /new/file"]) as container:
        assert container.run() == 'hello a "b" $c\nadded'
    image = images.get(tag)
    assert (image.entrypoint, image.labels["mark"]) == (["false"], "1")
    client().api.remove_image(tag)
