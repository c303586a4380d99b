"""A Ray cluster of two nodes on loopback, in a process of its own that ends with its stdin."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

# For the cluster and its drivers. With the second, all of Ray takes 127.0.0.1 as its only address.
LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}


class RayCluster:
    def __init__(self, process):
        self._process = process
        self.address = self._answer()

    def _answer(self):
        for line in self._process.stdout:
            if line.startswith("ready "):
                return line.split()[1]
        raise RuntimeError("the cluster's process ended")

    def kill_second_node(self):
        print("kill", file=self._process.stdin, flush=True)
        self._answer()


@contextmanager
def ray_cluster(second_node_env=None):
    from cleanstage.settings import cache_dir

    # Short, as Ray keeps its sockets there.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as home:
        # Without this file the head asks the clouds' metadata services where it is, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        kept = {"CLEANSTAGE_CACHE": str(cache_dir()), "DOCKER_CONFIG": str(Path.home() / ".docker")}
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, json.dumps(second_node_env or {})],
            env=kept | dict(os.environ) | LOOPBACK | {"HOME": home, "RAY_TMPDIR": home},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        with process:
            yield RayCluster(process)


def _serve(second_node_env):
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    node = {"node_ip_address": "127.0.0.1", "include_log_monitor": False, "object_store_memory": 80 * 2**20}
    try:
        cluster.add_node(include_dashboard=False, no_monitor=True, **node)
        os.environ.update(second_node_env)
        second = cluster.add_node(**node)
        print("ready", cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("ready killed", flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    _serve(json.loads(sys.argv[1]))
