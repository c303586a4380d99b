import subprocess

import pytest

from cleanstage.errors import InputError
from cleanstage.image.custom.dockerfile import read_dockerfile
from cleanstage.interop.harbor.convert import import_harbor
from cleanstage.interop.harbor.solution import solution_steps
from cleanstage.suite.loading.load import load
from tests.support.commands import EXAMPLES, cleanstage, write_files

TASK = {
    "instruction.md": "<!-- a canary line -->\n\nDo it.\n",
    "task.toml": "",
    "environment/Dockerfile": "FROM ubuntu:24.04\nWORKDIR /app\n",
    "solution/solve.sh": "true\n",
    "tests/test.sh": "true\n",
}


def imported(tmp_path, files=None, **options):
    write_files(tmp_path / "source/a", TASK | (files or {}))
    report = import_harbor(tmp_path / "source", tmp_path / "out", **options)
    return load(tmp_path / "out").tasks[0], {note.feature for note in report.notes} - {"background processes"}


def test_instruction_limits_and_resources_carry_over(tmp_path):
    toml = """
        [metadata]
        tags = ["a", "b"]
        [agent]
        timeout_sec = 900
        [verifier]
        timeout_sec = 45
        env = {LEVEL = "two words"}
        [environment]
        cpus = 2
        memory = "4G"
        storage_mb = 100
        """
    task, _ = imported(tmp_path, {"task.toml": toml})
    assert (task.id, task.prompt, task.tags, task.world.workdir) == ("a", "Do it.\n", ["a", "b"], "/app")
    assert (task.limits.seconds, task.limits.command_seconds, task.checks[0].tests.seconds) == (900, 900, 45)
    assert task.checks[0].tests.command == "LEVEL='two words' /tests/test.sh"
    resources = task.world.resources
    assert (resources.cpus, resources.memory, resources.disk) == (2, 4 * 2**30, 100 * 2**20)


def test_root_and_network_are_withheld_unless_asked_for_and_the_import_says_so(tmp_path):
    task, features = imported(tmp_path / "1")
    assert (task.world.root, task.world.network, features) == (False, False, {"root", "network"})
    task, _ = imported(tmp_path / "2", root=True, network=True)
    assert (task.world.root, task.world.network) == (True, True)


def test_a_task_never_gets_more_than_it_has_under_harbor(tmp_path):
    toml = '[agent]\nuser = "dev"\n[environment]\nallow_internet = false\n'
    task, features = imported(tmp_path, {"task.toml": toml}, root=True, network=True)
    assert (task.world.root, task.world.network, features) == (False, False, {"user", "verifier.user"})


def test_the_hosts_variables_stay_on_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    task, features = imported(tmp_path, {"task.toml": '[environment.env]\nA = "${TOKEN}"\nB = "${X:-$5}"\n'})
    assert (task.world.image.build / "Dockerfile").read_text().endswith('ENV A=""\nENV B="\\$5"\n')
    assert "${TOKEN}" in features


def test_variables_of_compose_and_files_beside_a_prebuilt_image_are_built_in(tmp_path):
    compose = "services: {main: {environment: {A: 1, B: true, C: null}}}"
    task, features = imported(tmp_path / "1", {"environment/docker-compose.yaml": compose})
    assert (task.world.image.build / "Dockerfile").read_text().endswith('A="1"\nENV B="true"\nENV C=""\n')
    assert "${C}" in features
    files = {"task.toml": '[environment]\ndocker_image = "a"\nworkdir = "/w"', "environment/data.csv": ""}
    write_files(tmp_path / "2", {name: text for name, text in TASK.items() if "Docker" not in name} | files)
    import_harbor(tmp_path / "2", tmp_path / "out")
    assert (tmp_path / "out/tasks/2/environment/Dockerfile").read_text() == 'FROM a\nCOPY [".", "/w"]\n'


def test_a_task_that_the_loader_would_refuse_does_not_spoil_the_suite(tmp_path):
    write_files(tmp_path / "source/b", TASK | {"task.toml": '[environment]\ndocker_image = "no image"'})
    task, features = imported(tmp_path)
    assert task.id == "a"
    assert any("`world.image`" in feature for feature in features)


def test_what_is_left_out_is_listed_by_task(tmp_path):
    files = {
        "task.toml": 'artifacts = ["/app"]\n[environment]\nskills_dir = "/s"\nnew_key = 1\ngpus = 0\n',
        "environment/docker-compose.yaml": "services: {main: {ports: ['80:80'], init: true}}",
    }
    _, features = imported(tmp_path, files)
    expected = {"artifacts", "environment.skills_dir", "environment.new_key", "compose.ports"}
    assert features - {"root", "network"} == expected


def test_the_import_says_that_the_agents_processes_are_stopped_unless_they_are_kept(tmp_path):
    write_files(tmp_path / "a", TASK)
    for out, kept in (("stopped", []), ("kept", ["*"])):
        notes = import_harbor(tmp_path / "a", tmp_path / out, keep_alive=kept).notes
        assert ("background processes" in {note.feature for note in notes}) == (not kept)


def test_networks_of_compose_and_the_timeout_of_a_health_check_are_listed(tmp_path):
    compose = "version: '3'\nnetworks: {n: {}}\nservices: {main: {healthcheck: {disable: true, retries: 9}}}"
    files = {
        "task.toml": "[environment.healthcheck]\ncommand = 'own'\nstart_period_sec = 600",
        "environment/Dockerfile": "FROM a\nWORKDIR /app\nHEALTHCHECK CMD disabled\n",
        "environment/docker-compose.yaml": compose,
    }
    task, features = imported(tmp_path, files)
    assert task.requires[0].command == "own"
    assert features - {"root", "network"} == {
        "compose.networks",
        "compose.healthcheck.retries",
        "environment.healthcheck.start_period_sec",
    }


@pytest.mark.parametrize(
    ("files", "feature"),
    [
        ({"task.toml": "[environment]\ngpus = 1"}, "environment.gpus"),
        ({"task.toml": "[[steps]]\nname = 'one'"}, "steps"),
        ({"task.toml": "[environment]\nos = 'windows'"}, "a system other than Linux"),
        ({"task.toml": "[verifier]\nenvironment_mode = 'separate'"}, "a separate verifier"),
        ({"environment/docker-compose.yaml": "services: {db: {image: a}}"}, "further Compose services"),
        ({"environment/docker-compose.yaml": "include: [db.yaml]\nservices: {}"}, "compose.include"),
    ],
)
def test_a_task_that_would_mean_something_else_is_skipped(tmp_path, files, feature):
    write_files(tmp_path / "source/b", TASK | files)
    with pytest.raises(InputError, match=feature):
        import_harbor(tmp_path / "source", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]
    write_files(tmp_path / "source/a", TASK)
    report = import_harbor(tmp_path / "source", tmp_path / "out")
    assert (report.tasks, report.skipped) == (["a"], ["b"])
    assert [note.feature for note in report.notes if note.task == "b"] == [feature]


def test_a_prebuilt_image_is_mapped_or_gives_way_to_a_dockerfile_that_is(tmp_path):
    files = {"task.toml": '[environment]\ndocker_image = "team/task"\n'}
    assert imported(tmp_path / "1", files)[0].world.image == "team/task"
    assert imported(tmp_path / "2", files, images={"team/task:latest": "mine"})[0].world.image == "mine"
    task, features = imported(tmp_path / "3", files, images={"ubuntu:*": "mine", "typo": "b"})
    assert (task.world.image.build / "Dockerfile").read_text() == "FROM mine\nWORKDIR /app\n"
    assert "--map-image typo" in features


def test_an_entrypoint_becomes_a_service_that_is_ready_when_it_is_healthy(tmp_path):
    dockerfile = 'FROM a\nENTRYPOINT ["/start.sh"]\nCMD ["unused"]\nHEALTHCHECK --retries=3 CMD test -e /up\n'
    task, _ = imported(tmp_path, {"environment/Dockerfile": dockerfile})
    assert task.world.services[0].command == "/start.sh sh -c 'sleep infinity'"
    assert "test -e /up" in task.world.services[0].ready


def test_only_images_are_mapped_in_a_dockerfile():
    text = """ARG BASE=debian:13
        from --platform=linux/amd64 ${BASE} AS first
        ENV HOME=/home/dev
        WORKDIR $HOME
        RUN python3 - <<EOF
from json import loads
EOF
        RUN echo \\
          # a comment
          from there
        FROM first
        COPY --from=first /a /a
        COPY --from=tools:1 /b /b
        WORKDIR src
        """
    read = read_dockerfile(text, lambda image: f"local-{image}")
    assert read.text == text.replace("${BASE}", "local-debian:13").replace("tools:1", "local-tools:1")
    assert (read.last.workdir, bool(read.needs_buildkit)) == ("/home/dev/src", True)


def test_a_reference_writes_every_byte_of_the_solution(tmp_path):
    files = {
        "solve.sh": b"echo $A 'END_OF_FILE'",
        "data/a b.bin": bytes(range(256)) * 300,
        "empty": b"",
        "c": b"$x\n",
    }
    for step in solution_steps(write_files(tmp_path / "from", files), "A=1 "):
        command = step["shell"]["command"].replace("/solution", f"{tmp_path}/to")
        printed = subprocess.check_output(["bash", "-c", command])
    assert printed == b"1 END_OF_FILE\n"
    assert {name: (tmp_path / "to" / name).read_bytes() for name in files} == files


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"task.toml": "a = 1\nb = \n"}, r"task\.toml:2: not valid TOML"),
        ({"task.toml": "[agent]\ntimeout_sec = 'long'"}, "`agent.timeout_sec` must be a number"),
        ({"environment/docker-compose.yaml": "services:\n  main:\n    command: 5"}, r"compose\.yaml:3"),
        ({"environment/docker-compose.yaml": "services:\n  main:\n    command: a 'b"}, r"compose\.yaml:3"),
    ],
)
def test_a_bad_task_is_told_with_its_file(tmp_path, files, said):
    with pytest.raises(InputError, match=said):
        imported(tmp_path, files)


def test_an_import_overwrites_nothing(tmp_path):
    write_files(tmp_path, {"out/suite.yaml": "mine"})
    with pytest.raises(InputError, match="not empty"):
        imported(tmp_path)
    assert (tmp_path / "out/suite.yaml").read_text() == "mine"


def test_the_command_lists_each_note_with_its_tasks(tmp_path):
    done = cleanstage(
        "import", "harbor", EXAMPLES / "harbor", "--out", tmp_path, "--map-image", "python:*=mine"
    )
    assert done.returncode == 0
    assert (
        "Give --root if the task needs it.\n    Tasks: add-user, counter-service, order-totals" in done.stdout
    )
    assert len(load(tmp_path).tasks) == 6
