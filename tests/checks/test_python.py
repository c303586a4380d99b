from types import SimpleNamespace

from cleanstage.checks import python
from cleanstage.suite import content
from cleanstage.suite.checks import Check
from tests.support.commands import write_files

CHECKS = "from expected_here import ORDER\n\ndef names(trial):\n    return True, ORDER\n"


def test_checks_in_two_folders_each_get_the_module_beside_them(tmp_path):
    found = []
    for order in ("o1", "o2"):
        write_files(
            tmp_path, {f"{order}/checks.py": CHECKS, f"{order}/expected_here.py": f"ORDER = {order!r}"}
        )
        file = tmp_path / order / "checks.py"
        task = SimpleNamespace(id=order, vars={})
        scene = SimpleNamespace(assets={file: content.pack(file)}, task=task, transcript=[])
        found.append(python.verdict(Check(python=f"{file}:names"), scene).detail)
    assert found == ["o1", "o2"]
