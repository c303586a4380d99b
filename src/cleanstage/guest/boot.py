"""Runs first in each of the guest's interpreters, and serves imports from the bundle that the bake wrote.

A module costs half a dozen calls to the file system, which is slow under some storage drivers.
The bundle costs one read.
"""

import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
else:
    ModuleSpec, ModuleType = type(sys.__spec__), type(sys)


class Bundle:
    def __init__(self, modules: dict[str, tuple[str, bytes]]) -> None:
        self._modules = modules

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        if name not in self._modules:
            return None
        file = self._modules[name][0]
        spec = ModuleSpec(name, self, origin=file)  # type: ignore[arg-type]
        spec.has_location = True
        if file.endswith("/__init__.py"):
            spec.submodule_search_locations = [file.rpartition("/")[0]]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(marshal.loads(self._modules[module.__name__][1]), module.__dict__)


def boot(library: str) -> None:
    sys.path.insert(0, library)
    try:
        with open(f"{library}/bundle", "rb", buffering=0) as file:
            sys.meta_path.insert(0, Bundle(marshal.loads(file.read())))
    except FileNotFoundError:
        return  # this is the bake
