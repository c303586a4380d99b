"""A step of the bake that fails is reported at the line of the suite that asks for it."""

import os

import pytest

import cleanstage
from cleanstage.errors import InputError
from cleanstage.image.bake import Baked, with_agent_packages
from cleanstage.image.base.base_image import base_image
from cleanstage.suite.loading.load import load
from cleanstage.watcher import SILENT
from tests.support.commands import write_files
from tests.support.wheels import wheel

TASK = "id: t, prompt: Go., checks: [{reply: last, exists: true}]"


@pytest.fixture(autouse=True)
def index_of_one_package(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheel(tmp_path / "index", "known").parent))
    monkeypatch.setenv("CLEANSTAGE_NO_REGISTRY", "1")


def suite_with(folder, text, own_world="{}"):
    files = {
        # The prompt holds the keys' names, and its line is never the one to report.
        "suite.yaml": f"name: a\nsystem: image pip setup services\ntasks: [t.yaml]\n{text}",
        "t.yaml": f"- {{{TASK},\n   world: {own_world}}}\n",
    }
    return load(write_files(folder, files))


@pytest.mark.docker
@pytest.mark.parametrize(
    ("world", "own_world", "told"),
    [
        ("pip:\n  - known\n  - absent", "{}", "suite.yaml:7: cannot install"),
        ("pip: [known]", "{pip: [Our_SDK==2]}", "t.yaml:2: cannot install"),
        ("pip: [absent]", "{pip: [known]}", "suite.yaml:5: cannot install"),
        ("services:\n  - mail\n  - {name: s, command: c, pip: absent}", "{}", "suite.yaml:7: cannot install"),
        ("services:\n  - mail\n  - {name: s, command: c, root: true}", "{}", "suite.yaml:7: the service s"),
        ("image: base", "{image: 'absent:1'}", "t.yaml:2: Docker does not have"),
        ("setup:\n  - test ! -e x\n  - touch x\n  - test ! -e x", "{}", "suite.yaml:8: `setup` command"),
        ("setup: 'true'", "{setup: 'false'}", "t.yaml:2: `setup` command"),
    ],
)
def test_a_step_of_the_world(tmp_path, world, own_world, told):
    with pytest.raises(InputError) as caught:
        cleanstage.bake(suite_with(tmp_path, f"world:\n  {world}", own_world))
    assert str(caught.value).startswith(f"{tmp_path}/{told}")


@pytest.mark.docker
@pytest.mark.parametrize(
    ("tool", "agent", "line"), [("{mcp: serve, pip: absent}", "[]", 6), ("{mcp: serve}", "[absent]", 8)]
)
def test_the_packages_of_a_server_or_an_agent(tmp_path, tool, agent, line):
    suite = suite_with(tmp_path, f"tools:\n- shell\n- {tool}\nagents:\n  x: {{command: run, pip: {agent}}}")
    baked = Baked(image=base_image(), id="", fingerprint="", tools=[])
    with pytest.raises(InputError) as caught:
        with_agent_packages(baked, suite, "x", suite.agents["x"], SILENT)
    assert str(caught.value).startswith(f"{tmp_path}/suite.yaml:{line}: cannot install absent")
