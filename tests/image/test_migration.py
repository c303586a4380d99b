from unittest.mock import Mock, call

from cleanstage.image import migration
from cleanstage.image.packages.install import site_of
from cleanstage.suite.world import World


def test_packages_that_the_world_and_the_service_both_list_are_lent_once(monkeypatch):
    service = {"name": "api", "command": "serve", "pip": "six"}
    world = World(pip="six", services=[service], migrate={"command": "up", "service": "api"})
    container = Mock()
    container.call.side_effect = lambda op, *_, **__: {"exit_code": 0} if op == "bake.run" else False
    monkeypatch.setattr(migration, "tar_for", Mock())
    migration.migrate(container, world, [], print)
    assert container.unpack.call_count == 1
    assert container.call.mock_calls.count(call("bake.remove", path=site_of(["six"]))) == 1
