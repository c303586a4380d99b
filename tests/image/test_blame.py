import pytest

from cleanstage.errors import InputError
from cleanstage.image.blame import blamed
from cleanstage.image.packages import probe, wheels
from cleanstage.image.packages.install import tar_for
from cleanstage.suite.loading.load import load
from tests.support.commands import write_files

TASK = "prompt: b, checks: [{reply: last, equals: c}]"
FILES = {
    "suite.yaml": """\
        name: a
        world:
          pip: [alpha]
          services:
            - {name: one, command: serve, pip: [alpha, beta]}
            - name: two
              command: serve
              pip:
                - ./sdk
        tools: [{mcp: serve, pip: gamma}]
        agents: {x: {command: run, pip: [delta]}}
        tasks: [more/tasks.yaml]
        """,
    "sdk/pyproject.toml": "",
    "more/tasks.yaml": f"- {{id: a, {TASK}}}\n- {{id: b, {TASK}, world: {{pip: [Our_SDK==2]}}}}\n",
}


@pytest.mark.parametrize(
    ("chosen", "log", "place"),
    [
        (lambda suite: suite.world.pip, "", "suite.yaml:3"),
        (lambda suite: suite.world.own_services[0].pip, "no alpha", "suite.yaml:5"),
        (lambda suite: suite.world.own_services[1].pip, "", "suite.yaml:8"),
        (lambda suite: suite.tools[0].server.pip, "", "suite.yaml:10"),
        (lambda suite: suite.agents["x"].pip, "", "suite.yaml:11"),
        (lambda suite: suite.world_of(suite.tasks[1]).pip, "no our-sdk==2", "more/tasks.yaml:2"),
        (lambda suite: suite.world_of(suite.tasks[1]).pip, "no alpha", "suite.yaml:3"),
    ],
    ids=["world", "service", "folder", "server", "agent", "task's part", "suite's part"],
)
def test_a_list_that_cannot_be_installed_is_blamed_on_its_own_line(tmp_path, monkeypatch, chosen, log, place):
    def refuse(packages, *_):
        raise InputError(f"cannot install {wheels.describe(packages)}:\n{log}", mend="Check the names.")

    monkeypatch.setattr(probe, "python_of", lambda _: "python")
    monkeypatch.setattr(wheels, "site_tar", refuse)
    suite = load(write_files(tmp_path, FILES))
    with pytest.raises(InputError) as caught, blamed(suite.sources, "pip"):
        tar_for("image", chosen(suite), print)
    assert str(caught.value).startswith(f"{tmp_path}/{place}: cannot install")
    assert caught.value.mend == "Check the names."
