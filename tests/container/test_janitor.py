import contextlib
import itertools
import signal
import subprocess
import sys
import time
import uuid

import pytest

from cleanstage.container import leftovers
from cleanstage.container.engine import RUN_LABEL, client
from cleanstage.container.janitor import janitor, sweep
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.bake import bake
from cleanstage.image.base.base_image import base_image
from cleanstage.suite.loading.load import load
from tests.support.commands import cleanstage_json, write_files
from tests.support.runs import eventually
from tests.support.shop import TASK, shell, write_suite

pytestmark = pytest.mark.docker

# The command line, which names each container that it makes, and says when it comes to one function.
# It stands still there: before that function, or after it if told to go on.
WATCHED = """
import importlib, os, sys, time, docker
from cleanstage.cli import main

def create(*arguments, real=docker.APIClient.create_container, **options):
    made = real(*arguments, **options)
    print("container", made["Id"], flush=True)
    return made

docker.APIClient.create_container = create
module, *parents, name = sys.argv.pop(1).split(":")
owner = importlib.import_module(module)
owner = getattr(owner, parents[0]) if parents else owner
go_on, real = sys.argv.pop(1) == "go on", getattr(owner, name)

def reached(*arguments, **options):
    print("reached", flush=True)
    if go_on:
        real(*arguments, **options)
    time.sleep(600)

setattr(owner, name, reached)
main()
"""
PHASES = {
    "a bake's container is created, not started": ("bake", "docker:APIClient:start", "wait", {}),
    "a bake runs a command": ("bake", "cleanstage.image.migration:_run", "go on", {"setup": "sleep 600"}),
    "a bake is committed": ("bake", "docker:APIClient:commit", "go on", {}),
    "a build container installs packages": ("bake", "docker:APIClient:wait", "go on", {"apt": "texlive"}),
    "a trial's container is created, not started": ("run", "docker:APIClient:start", "wait", {}),
    "the agent acts": ("run", "cleanstage.trial.life:play", "go on", {}),
    "the trial is scored": ("run", "cleanstage.trial.life:score", "wait", {}),
}


def present(ids):
    return [one for one in ids if client().api.containers(all=True, quiet=True, filters={"id": one})]


def kill_and_expect_none(process, ids, number=signal.SIGKILL):
    assert present(ids)
    process.send_signal(number)
    eventually(lambda: not present(ids))


@contextlib.contextmanager
def started(*arguments):
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("phase", "sent"), [*((phase, "SIGKILL") for phase in PHASES), ("a bake runs a command", "SIGTERM")]
)
def test_after_a_kill_no_container_remains(phase, sent, tmp_path):
    command, function, then, world = PHASES[phase]
    base_image()
    if command == "bake":
        world = {"setup": f"true {uuid.uuid4()}"} | world
        task = TASK | {"checks": [{"reply": "last", "exists": True}]}
        arguments = [write_files(tmp_path, {"suite.yaml": {"name": "new", "world": world, "tasks": [task]}})]
    else:
        suite = write_suite(agents={"slow": {"script": [shell("sleep 600" if then == "go on" else "true")]}})
        bake(load(suite).world, private_paths=PrivatePaths([]))
        arguments = [suite, "--agent", "slow", "--out", tmp_path / "run"]
    with started("-c", WATCHED, function, then, command, *arguments) as process:
        said = [line.split() for line in itertools.takewhile("reached\n".__ne__, process.stdout)]
        time.sleep(0.2)
        ids = [words[1] for words in said if words[:1] == ["container"]]
        kill_and_expect_none(process, ids, signal.Signals[sent])


def test_after_kill_9_no_container_of_a_dockerfiles_build_remains(tmp_path):
    mark = uuid.uuid4().hex
    write_suite(
        tmp_path, world={"image": {"build": "."}}, beside={"Dockerfile": f"FROM base\nRUN sleep 600 #{mark}"}
    )
    with started("-m", "cleanstage", "bake", tmp_path) as process:
        while not (found := [one["Id"] for one in client().api.containers() if mark in one["Command"]]):
            assert process.poll() is None
            time.sleep(0.2)
        kill_and_expect_none(process, found)


def created(run):
    return client().api.create_container(base_image(), "true", labels={RUN_LABEL: run})["Id"]


def test_a_run_that_ends_takes_its_own_containers_and_leaves_anothers():
    ours, theirs = uuid.uuid4().hex, uuid.uuid4().hex
    with janitor(theirs):
        with janitor(ours):
            ids = [created(ours), created(theirs)]
        assert present(ids) == ids[1:]
    assert not present(ids)


def test_a_containers_volumes_go_with_it():
    run, api = uuid.uuid4().hex, client().api
    with janitor(run):
        made = api.create_container(base_image(), "true", labels={RUN_LABEL: run}, volumes=["/data"])
        [mount] = api.inspect_container(made)["Mounts"]
    assert mount["Name"] not in [volume["Name"] for volume in api.volumes()["Volumes"] or []]


def test_the_janitor_of_a_killed_run_spares_the_containers_of_its_resume():
    run = uuid.uuid4().hex
    with janitor(run):
        ids = [created(run)]
        sweep(run)
        assert present(ids)


def test_clean_leaves_a_live_runs_containers_and_all_images_alone():
    run = uuid.uuid4().hex
    with janitor(run):
        ids = [created(run)]
        done = cleanstage_json("clean", "--run", run)
        assert (done["containers"], len(done["kept"])) == ([], 1)
        assert present(ids)
        assert leftovers.clean(run=run, everything=True, dry_run=True).images == []


def test_clean_removes_the_containers_of_a_run_that_died_with_its_janitor(tmp_path, monkeypatch):
    base_image()  # under the lock that other tests share
    monkeypatch.setenv("CLEANSTAGE_CACHE", str(tmp_path))
    run = uuid.uuid4().hex
    with janitor(run):
        [claim] = (tmp_path / "claims").iterdir()
    claim.touch()
    ids = [created(run)]
    try:
        assert len(leftovers.clean(run=run, dry_run=True).containers) == 1 and present(ids)
        assert len(leftovers.clean(run=run).containers) == 1 and not present(ids)
    finally:
        sweep(run)


@pytest.mark.parametrize(
    ("state", "age", "abandoned"), [("created", 60, False), ("running", 9999, False), ("created", 9999, True)]
)
def test_another_machines_container_is_abandoned_only_after_it_stood_still_for_an_hour(state, age, abandoned):
    container = {"Labels": {RUN_LABEL: uuid.uuid4().hex}, "State": state, "Created": time.time() - age}
    assert leftovers.is_abandoned(container) is abandoned


def test_clean_offers_baked_images_and_keeps_the_base_unless_asked(tmp_path, monkeypatch):
    base = base_image()  # under the lock that other tests share
    monkeypatch.setenv("CLEANSTAGE_CACHE", str(tmp_path))
    assert base not in leftovers.clean(run="none", baked=True, dry_run=True).images
    assert base in leftovers.clean(run="none", everything=True, dry_run=True).images
