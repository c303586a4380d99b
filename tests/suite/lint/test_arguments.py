import pytest

from cleanstage.guest.tools import builtin
from cleanstage.guest.tools.schemas import describe
from cleanstage.suite.lint.arguments import BUILT_IN, parameters


@pytest.mark.parametrize("tool", BUILT_IN)
def test_the_host_knows_the_arguments_that_the_container_accepts(tool):
    schema = describe(builtin.every()[tool])["parameters"]
    assert parameters(tool) == {name: name in schema["required"] for name in schema["properties"]}
