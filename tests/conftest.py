import functools
import os

import pytest
from hypothesis import HealthCheck, settings

# Nothing that the tests run may report home or look for a cloud's metadata service.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    HARBOR_TELEMETRY="0",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    RAY_USAGE_STATS_ENABLED="0",
)
for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
    os.environ.pop(name, None)
os.environ.pop("GITHUB_STEP_SUMMARY", None)

settings.register_profile(
    "steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("steady")


@functools.cache
def docker_problem():
    from cleanstage.container.engine import client
    from cleanstage.errors import EnvironmentFailure

    try:
        client()
    except EnvironmentFailure as error:
        return str(error)
    return None


def pytest_collection_modifyitems(items):
    """Files with containers go first, so that no worker is left alone with a slow one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("docker")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and (problem := docker_problem()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)


@pytest.fixture(scope="session", autouse=True)
def guest_coverage(pytestconfig):
    if not pytestconfig.getoption("cov_source", None):
        yield
        return
    from tests.support import guest_coverage

    guest_coverage.install()
    yield
    guest_coverage.save()
