from types import SimpleNamespace

import pytest

from cleanstage.errors import EnvironmentFailure
from cleanstage.trial.lost import ended_from_outside


@pytest.mark.parametrize(
    ("ending", "root", "from_outside"),
    [
        ("killed", True, True),
        ("exited", False, True),
        ("exited", True, False),
        ("out_of_memory", False, False),
        ("running", False, False),
    ],
)
def test_a_loss_that_the_agent_may_have_caused_is_no_outage(ending, root, from_outside):
    assert ended_from_outside(SimpleNamespace(ending=lambda: ending), root=root) == from_outside


def test_a_loss_with_the_engine_itself_is_an_outage():
    def down():
        raise EnvironmentFailure("cannot reach Docker")

    assert ended_from_outside(SimpleNamespace(ending=down), root=True)
