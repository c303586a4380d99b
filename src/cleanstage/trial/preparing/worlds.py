"""The images in which a suite's trials run. Each is made once."""

import threading

from cleanstage.image.bake import Baked, bake, with_agent_packages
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
                self._baked[key] = bake(
                    world,
                    private_paths=self._suite.private_paths,
                    lines=self._suite.world_lines(task),
                    watcher=self._watcher,
                )
            return self._baked[key]

    def with_packages(self, task: Task, name: str, agent: Agent) -> Baked:
        """The packages of the agent and of MCP servers lie over the world, and are no part of it."""
        baked = self.of(task)
        if not agent.pip and not any(tool.server.pip for tool in self._suite.tools if tool.server):
            return baked
        key = (baked.id, repr(agent.pip))
        with self._lock:
            if key not in self._with_packages:
                self._with_packages[key] = with_agent_packages(baked, self._suite, name, agent, self._watcher)
            return self._with_packages[key]
