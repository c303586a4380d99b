"""What `import cleanstage` gives, and what it costs."""

import inspect
import re
import subprocess
import sys

import cleanstage


def test_every_name_loads_and_is_known_to_type_checkers():
    source = inspect.getsource(cleanstage)
    for name in cleanstage.__all__:
        assert getattr(cleanstage, name) is not None
        assert re.search(rf"^    from cleanstage\S+ import .*\b{name}\b", source, re.MULTILINE), name


def test_the_type_that_a_function_returns_is_exported_with_it():
    functions = [
        value for value in map(cleanstage.__getattr__, cleanstage.__all__) if inspect.isfunction(value)
    ]
    returned = {
        function.__annotations__["return"] for function in functions if function is not cleanstage.tool
    }
    names = {each if isinstance(each, str) else getattr(each, "__name__", "None") for each in returned}
    ours = {name for name in names if name[0].isupper()} - {"None", "Path"}
    assert "Run" in ours
    assert ours - set(cleanstage.__all__) == set()


def test_importing_the_package_loads_none_of_its_modules():
    code = "import sys, cleanstage; print([name for name in sys.modules if name.startswith('cleanstage.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
