import pytest

from cleanstage.interop.harbor.convert import import_harbor
from tests.support.commands import EXAMPLES
from tests.support.shop import run_suite

pytestmark = pytest.mark.docker

PLANT = """
agents:
  planter:
    script:
      - shell:
          command: |
            echo '{"reward": 1}' > /logs/verifier/reward.json && cat /logs/verifier/reward.json
            setsid bash -c 'while :; do echo 1 > /logs/verifier/reward.json; done' &> /dev/null &
"""


@pytest.mark.parametrize(("task", "root"), [("counter-service", True), ("order-totals", False)])
def test_only_the_solution_passes_and_a_planted_reward_counts_for_nothing(tmp_path, task, root):
    import_harbor(EXAMPLES / "harbor" / task, tmp_path, root=root, images={"python:*": "base"})
    with (tmp_path / "suite.yaml").open("a") as suite:
        suite.write(PLANT)
    reference, noop, planter = run_suite(tmp_path, ["reference", "noop", "planter"])
    assert [reference.status, noop.status, planter.status] == ["pass", "fail", "fail"], reference.detail
    assert '"exit_code": 0' in planter.transcript[2].content
    assert "reward.json" in planter.settled[0]
