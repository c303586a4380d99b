"""The images in which a suite's trials run. Each is made once."""

import threading

from cleanstage.container import images
from cleanstage.image.bake import Baked, bake
from cleanstage.suite.agents import Agent
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.watcher import Watcher


class BakedWorlds:
    def __init__(self, suite: Suite, watcher: Watcher) -> None:
        self._suite = suite
        self._watcher = watcher
        self._lock = threading.Lock()
        self._baked: dict[str, Baked] = {}
        """By the world's settings."""
        self._with_packages: dict[tuple[str, str], Baked] = {}
        """By the world's image and the agent's packages."""

    def of(self, task: Task) -> Baked:
        world = self._suite.world_of(task)
        key = repr(world)
        with self._lock:
            if key not in self._baked:
                self._baked[key] = bake(world, private_paths=self._suite.private_paths, watcher=self._watcher)
            return self._baked[key]

    def with_packages(self, task: Task, name: str, agent: Agent) -> Baked:
        """The packages of the agent and of MCP servers lie over the world, and are no part of it."""
        baked = self.of(task)
        if not agent.pip and not any(tool.server.pip for tool in self._suite.tools if tool.server):
            return baked
        key = (baked.id, repr(agent.pip))
        with self._lock:
            if key not in self._with_packages:
                self._with_packages[key] = self._install(baked, name, agent)
            return self._with_packages[key]

    def _install(self, baked: Baked, name: str, agent: Agent) -> Baked:
        from cleanstage.image.packages.install import with_packages

        of_servers = [tool.server.pip for tool in self._suite.tools if tool.server]
        with self._suite.lines.at(*self._keys_of_server_packages()):
            image = with_packages(baked.image, *of_servers, watcher=self._watcher)
        with self._suite.lines.at("agents", name, "pip"):
            image = with_packages(image, agent.pip, watcher=self._watcher)
        return baked.model_copy(update={"image": image, "id": images.details(image)["Id"]})

    def _keys_of_server_packages(self) -> tuple[str | int, ...]:
        """They are installed in one step, so a fault has a line of its own only if one server has any."""
        having = [index for index, tool in enumerate(self._suite.tools) if tool.server and tool.server.pip]
        if len(having) == 1:
            return ("tools", having[0], "pip")
        return ("tools",)
