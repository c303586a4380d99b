import pytest

from cleanstage.api.doctor import daemon_findings, examine
from tests.support.commands import cleanstage

VERSION = {"Version": "28.0.0", "ApiVersion": "1.48", "Os": "linux", "Arch": "arm64"}
INFO = {
    "Driver": "overlay2",
    "NCPU": 4,
    "MemTotal": 2**33,
    "MemoryLimit": 1,
    "CpuCfsQuota": 1,
    "PidsLimit": 1,
}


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


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        ({}, []),
        ({"ApiVersion": "1.40"}, [("Docker", "error")]),
        ({"Os": "windows"}, [("Docker", "error")]),
        ({"Driver": "vfs"}, [("Storage", "warning")]),
        ({"MemTotal": 2**30}, [("Room", "warning")]),
        ({"PidsLimit": False}, [("Limits", "warning")]),
    ],
)
def test_each_fault_of_a_daemon_is_named(fault, found):
    findings = daemon_findings(VERSION | fault, INFO | fault)
    assert [(finding.item, finding.status) for finding in findings if finding.mend] == found
