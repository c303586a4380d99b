"""The rules of docs/architecture.md that the import linter cannot check."""

import ast
import collections

from tests.support.commands import ROOT

SOURCE = ROOT / "src/cleanstage"
MOST_FILES = 20


def places(found_in, *, outside):
    """Each line of the source, beyond the folders `outside`, for whose node `found_in` is true."""
    for file in sorted(SOURCE.rglob("*.py")):
        name = file.relative_to(SOURCE).as_posix()
        if not name.startswith(outside):
            nodes = ast.walk(ast.parse(file.read_bytes()))
            yield from (f"{name}:{node.lineno}" for node in nodes if found_in(node))


def calls_the_guest_by_name(node):
    match node:
        case ast.Call(ast.Attribute(attr="call" | "open" | "rows"), [ast.Constant(str(name)), *_]):
            return "." in name and name.replace(".", "_").isidentifier()
    return False


def imports_the_engines_library(node):
    match node:
        case ast.Import(names):
            modules = [alias.name for alias in names]
        case ast.ImportFrom(str(module)):
            modules = [module]
        case _:
            return False
    return any(module.partition(".")[0] in ("docker", "testcontainers") for module in modules)


def test_the_detectors_fire():
    assert calls_the_guest_by_name(ast.parse('container.call("trial.settle", 5)', mode="eval").body)
    assert not calls_the_guest_by_name(ast.parse('path.open("rb")', mode="eval").body)
    assert imports_the_engines_library(ast.parse("from docker.errors import APIError").body[0])


def test_only_its_client_calls_the_guest_by_name():
    assert list(places(calls_the_guest_by_name, outside=("container/guest/",))) == []


def test_only_the_container_package_speaks_to_the_engine():
    assert list(places(imports_the_engines_library, outside=("container/",))) == []


def test_no_folder_holds_more_than_twenty_files():
    files = (file for top in ("src", "tests") for file in (ROOT / top).rglob("*.py"))
    sizes = collections.Counter(file.parent for file in files)
    assert {folder: size for folder, size in sizes.items() if size > MOST_FILES} == {}
