import sys
from types import SimpleNamespace

from cleanstage.checks import python
from cleanstage.suite import content
from cleanstage.suite.checks import Check
from tests.support.commands import write_files

CHECKS = "from expected_here import ORDER\n\ndef names(trial):\n    return True, ORDER\n"


def detail_of(file):
    task = SimpleNamespace(id="task", vars={})
    scene = SimpleNamespace(assets={file: content.pack(file)}, task=task, transcript=[])
    return python.verdict(Check(python=f"{file}:names"), scene).detail


def test_checks_in_two_folders_each_get_the_module_beside_them(tmp_path):
    found = []
    for order in ("o1", "o2"):
        write_files(
            tmp_path, {f"{order}/checks.py": CHECKS, f"{order}/expected_here.py": f"ORDER = {order!r}"}
        )
        found.append(detail_of(tmp_path / order / "checks.py"))
    assert found == ["o1", "o2"]


def test_an_installed_package_stays_loaded_though_a_folder_beside_a_check_has_its_name(tmp_path, monkeypatch):
    checks = "import loaded_once\n\ndef names(trial):\n    return True, str(id(loaded_once))\n"
    files = {f"{order}/{name}": checks for order in "ab" for name in ("checks.py", "loaded_once/data.txt")}
    write_files(tmp_path, files | {"a/site/loaded_once/__init__.py": ""})
    monkeypatch.syspath_prepend(tmp_path / "a/site")
    assert {detail_of(tmp_path / order / "checks.py") for order in "ab"} == {
        str(id(sys.modules["loaded_once"]))
    }
