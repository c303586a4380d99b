import pytest

from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.source_lines import SourceLines
from cleanstage.image.packages.requirements import SITES
from cleanstage.image.world_builder import WorldBuilder
from cleanstage.suite.world import World
from cleanstage.watcher import SILENT
from tests.support.wheels import project


@pytest.mark.docker
def test_a_migration_imports_the_users_own_package_which_then_stays_out_of_the_seeds_layer(tmp_path):
    package = str(project(tmp_path / "tables", "tables", "NAME = 'orders'"))
    # The world and the service list the same package, which has one folder.
    world = World(
        pip=package,
        services=[{"name": "api", "command": "serve", "pip": package}],
        migrate={"command": "python3 -c 'import tables; print(tables.NAME)' > /tmp/seen", "service": "api"},
    )
    builder = WorldBuilder.of(world, PrivatePaths([]), SourceLines(), SILENT)
    with builder.migrated() as container:
        done = container.guest.files.run(f"cat /tmp/seen; find {SITES} -name 'tables*' 2> /dev/null")
    assert done.output == "orders\n"
