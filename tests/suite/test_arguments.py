import pytest

from cleanstage.guest.schemas import describe
from cleanstage.guest.toolbox import builtin
from cleanstage.suite.arguments import BUILT_IN, parameters


@pytest.mark.parametrize("tool", BUILT_IN)
def test_the_host_knows_the_arguments_that_the_container_accepts(tool):
    schema = describe(builtin(tool))["parameters"]
    assert parameters(tool) == {name: name in schema["required"] for name in schema["properties"]}
