import json
import tarfile
import uuid

import pytest

from cleanstage.container import dockerfile_build, images
from cleanstage.container.build_container import build_container
from cleanstage.container.engine import client
from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.bake import bake
from cleanstage.image.base.base_image import base_image
from cleanstage.image.custom.build import built_image
from cleanstage.image.packages.install import with_apt
from cleanstage.suite.backend import Build
from cleanstage.suite.loading.load import load
from cleanstage.watcher import SILENT
from tests.support.commands import write_files
from tests.support.images import busybox
from tests.support.shop import REFUND, REFUNDED, play, results, shell, write_suite

pytestmark = pytest.mark.docker


def test_a_task_runs_in_a_busybox_image_which_is_lent_python_and_postgresql():
    look = 'id -un; echo "$GREETING"; cat /data/file; ls /lib; grep -c " /data " /proc/mounts'
    record = play(
        REFUND,
        shell(f"({look}) > seen.txt 2> /dev/null"),
        suite={"world": {"image": busybox()}},
        checks=[REFUNDED, {"file": "seen.txt", "contains": 'agent\na "b" $c\nkept\n0\n'}],
        may_change=["postgres/orders/o1", "files/seen.txt"],
    )
    assert record.status == "pass", (record.detail, record.checks)
    assert json.loads(results(record)[0])["rowcount"] == 1


def test_a_date_is_refused_in_an_image_whose_programs_would_not_see_it(tmp_path):
    suite = load(write_suite(tmp_path, world={"image": busybox(), "now": "2025-03-01"}))
    with pytest.raises(InputError, match=r"(?s)suite\.yaml:\d+: `now` can't move the clock.*Mend"):
        bake(
            suite.world.model_copy(update={"postgres": None}),
            private_paths=suite.private_paths,
            lines=suite.lines.below("world"),
        )


def test_an_image_that_docker_lacks_is_bad_input(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEANSTAGE_NO_REGISTRY", "1")
    suite = load(write_suite(tmp_path, world={"image": "absent:1"}))
    with pytest.raises(InputError, match=r"suite\.yaml:\d+: Docker does not have the image absent:1"):
        bake(suite.world, private_paths=suite.private_paths, lines=suite.lines.below("world"))


def test_apt_in_an_image_without_it_says_so():
    with pytest.raises(InputError, match="This image has no apt"):
        with_apt(busybox(), ["jq"])


def test_a_build_gets_its_arguments_and_stand_in_and_neither_ignored_files_nor_the_suite(tmp_path):
    recipe = """
        FROM python:3.13-slim
        USER 0
        ARG WORD
        COPY . /context
        RUN echo $WORD > /word
    """
    files = {"recipe": recipe, ".dockerignore": "*.env", "a.env": "", "app.py": "", "suite.yaml": "answers"}
    build = Build(
        build=write_files(tmp_path, files),
        dockerfile="recipe",
        args={"WORD": "hello"},
        bases={"python:3.13-slim": busybox()},
    )
    tag = built_image(build, None, PrivatePaths([tmp_path / "suite.yaml"]), SILENT)
    with build_container(tag, ["sh", "-c", "cat /word; ls /context"]) as container:
        assert container.run().split() == ["hello", "Dockerfile", "app.py", "recipe"]
    write_files(tmp_path, {"a.env": "edited", "suite.yaml": "edited"})
    assert built_image(build, None, PrivatePaths([tmp_path / "suite.yaml"]), SILENT) == tag


def test_a_build_finds_its_images_in_arguments_and_copies_but_not_in_a_continued_line(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEANSTAGE_NO_REGISTRY", "1")
    recipe = (
        "ARG IMAGE=wrong:1\r\nFROM ${IMAGE} AS node\r\nRUN python3 -c '\\\r\n"
        "from json import loads'\r\nCOPY --from=tools:1 /data /data\r\n"
    )
    build = Build(
        build=write_files(tmp_path, {"Dockerfile": recipe.encode()}),
        args={"IMAGE": "node"},
        bases={"node": "base", "tools:1": "base"},
    )
    sent = []

    def build_nothing(context, *_, **__):
        with tarfile.open(fileobj=context) as archive:
            sent.append(archive.extractfile("Dockerfile").read().decode())

    monkeypatch.setattr(dockerfile_build, "build", build_nothing)
    built_image(build, None, PrivatePaths([]), SILENT)
    assert sent == [
        recipe.replace("\r", "").replace("${IMAGE}", base_image()).replace("tools:1", base_image())
    ]


def test_a_failed_build_gives_its_line_and_log_and_leaves_no_image_or_container(tmp_path):
    mark = uuid.uuid4().hex
    recipe = f"FROM {busybox()}\n# a comment\nLABEL mark={mark} \\\n  more=1\nRUN echo no such file; exit 7\n"
    with pytest.raises(InputError, match=r"(?s)Dockerfile:5: .*no such file.*code: 7.*Mend"):
        built_image(
            Build(build=write_files(tmp_path, {"Dockerfile": recipe})), None, PrivatePaths([]), SILENT
        )
    assert not client().api.images(all=True, filters={"label": f"mark={mark}"})
    assert not client().api.containers(all=True, filters={"label": f"mark={mark}"})


def test_the_base_has_its_programs_and_bytecode_but_no_cluster_volume_or_manuals():
    script = """
        for program in python psql postgres sqlite3 git ps curl; do command -v $program > /dev/null; done
        ls /usr/share/zoneinfo/US/Eastern > /dev/null
        ls /usr/share/postgresql/17/extension/vector.control /usr/lib/*/faketime/*MT.so.1 > /dev/null
        python -v -c 'import json, sqlite3, asyncio' 2>&1 | grep 'code object from /.*[.]py$' || true
        find /var/lib/postgresql /usr/share/man /usr/share/doc /var/lib/apt/lists -type f
    """
    with build_container(base_image(), ["sh", "-ec", script]) as container:
        assert container.run() == ""
    assert not images.get(base_image()).has_volumes
