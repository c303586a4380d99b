from types import SimpleNamespace

import pytest

from cleanstage.runs.capacity import Demand, default_jobs
from cleanstage.suite.agents import Agent
from cleanstage.suite.world import World

GIB = 2**30


@pytest.mark.parametrize(
    ("cores", "memory", "waiting", "jobs", "limit"),
    [
        (2, 32, False, 4, "2 cores"),
        (16, 8, False, 6, "8 GiB, at 1 GiB a trial"),
        (2, 64, True, 32, "as trials wait on a model"),
        (64, 512, True, 64, "ceiling"),
        (4, 1, True, 1, "1 GiB"),
    ],
)
def test_the_default_of_jobs_names_the_limit_that_holds(cores, memory, waiting, jobs, limit):
    found = default_jobs(SimpleNamespace(cores=cores, memory=memory * GIB), Demand(GIB, waiting))
    assert found.number == jobs
    assert limit in found.limit


def test_only_a_model_on_another_machine_makes_trials_wait():
    worlds = [World(), World.model_validate({"resources": {"memory": "3g"}})]
    hosted = Agent(model="openai/m", base_url="https://models.example.com/v1")
    local = Agent(model="openai/m", base_url="http://127.0.0.1:8080/v1")
    assert Demand.of(worlds, [hosted, Agent(script=[])]) == (3 * GIB, True)
    assert not Demand.of(worlds, [hosted, local]).waiting
    assert not Demand.of(worlds, [Agent(script=[]), Agent(command="true")]).waiting
