import dataclasses

import pytest

from cleanstage.api.doctor import engine_findings, examine
from cleanstage.container import container
from cleanstage.container.engine import Engine
from cleanstage.image.base.base_image import base_image
from tests.support.commands import cleanstage

ENGINE = Engine("Podman", "5.8", "arm64", "Fedora", "6.1", "overlay", 4, 2**33, ())


@pytest.mark.docker
def test_a_working_machine_passes_and_no_key_is_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    findings = examine()
    assert [finding for finding in findings if finding.status == "error"] == []
    assert "OPENAI_API_KEY" in str(findings) and "hunter2" not in str(findings)


def test_without_docker_the_doctor_gives_the_mend_and_exits_3(tmp_path):
    done = cleanstage("doctor", env={"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert done.returncode == 3
    assert "cannot reach Docker" in done.stdout and "Mend: Start Docker" in done.stdout


@pytest.mark.docker
def test_an_engine_that_refuses_an_option_of_a_trial_is_found_with_its_own_words(monkeypatch):
    base_image()
    monkeypatch.setattr(container, "_CAPABILITIES", ["NO_SUCH_CAPABILITY"])
    [error] = [finding for finding in examine() if finding.status == "error"]
    assert error.item == "Container" and "NO_SUCH_CAPABILITY" in error.detail


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        ({}, []),
        ({"storage_driver": "vfs"}, ["Storage"]),
        ({"memory": 2**30}, ["Room"]),
        ({"limits_not_enforced": ("processes",)}, ["Limits"]),
    ],
)
def test_the_engine_and_each_of_its_faults_is_named(fault, found):
    findings = list(engine_findings(dataclasses.replace(ENGINE, **fault)))
    assert findings[0].detail == "Podman 5.8 on arm64"
    assert [finding.item for finding in findings if finding.status == "warning" and finding.mend] == found
