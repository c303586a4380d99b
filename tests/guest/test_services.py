import pytest

from cleanstage.guest.services import environment


@pytest.mark.parametrize(
    ("own", "modules"),
    [
        ({}, "/own:/world:/image"),
        ({"PYTHONPATH": "src"}, "/own:/world:src"),
        ({"PYTHONPATH": "src:${PYTHONPATH}"}, "src:/own:/world:/image"),
    ],
)
def test_a_services_own_variables_never_hide_its_packages(monkeypatch, own, modules):
    monkeypatch.setenv("PYTHONPATH", "/image")
    found = environment("service", own | {"PATH": "/bin"}, ["/own", "/world"])
    assert (found["PYTHONPATH"], found["PATH"]) == (modules, "/own/bin:/world/bin:/bin")
