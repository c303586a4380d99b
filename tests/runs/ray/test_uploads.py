import subprocess
import sys

import pytest


@pytest.mark.parametrize("first", ["", "import ray"])
def test_ray_uploads_no_folder_under_uv_run(first):
    code = f"""{first}
from cleanstage.runs.ray import cluster
cluster._ray()
from ray._private import ray_constants
print(ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "False\n"
