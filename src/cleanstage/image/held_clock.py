"""Keeps a seed such as `now() + interval '1 day'` true, by the second bake that `aging` describes."""

from cleanstage.container.container import Container
from cleanstage.errors import InputError
from cleanstage.image import aging
from cleanstage.image.world_builder import WorldBuilder, differing_records


def stop_aging(builder: WorldBuilder, seeded: Container, fingerprint: str) -> str:
    """Holds the clock of the `seeded` container if need be. Returns how long its image stays good."""
    world, faketime = builder.world, builder.unseeded.faketime
    if not aging.may_read_the_clock(world, builder.private_paths):
        return aging.ALWAYS
    baked_at = seeded.guest.bake.now()
    builder.watcher.doing("Baking it again, to see whether it depends on the time")
    if not faketime:
        if _differs(builder.again(world), seeded, fingerprint):
            return aging.this_process()
        # Two bakes of one day can't show a seed that reads only the date.
        return aging.today()
    if not _differs(builder.again(aging.much_later(world)), seeded, fingerprint):
        return aging.ALWAYS
    # What lies beyond the container keeps the real time, and would refuse a clock that lags.
    if (world.network or world.external) and not world.now:
        return aging.this_process()
    seeded.guest.bake.hold_clock(baked_at, faketime)
    return aging.ALWAYS


def _differs(builder: WorldBuilder, first: Container, fingerprint: str) -> bool:
    """Whether this bake has other records than the first, leaving aside the notes of a migration tool."""
    try:
        with builder.migrated() as second:
            if builder.seed(second).fingerprint == fingerprint:
                return False
            return not all(map(aging.is_migration_log, differing_records(first, second)))
    except InputError:
        # The same seeds have just loaded, so it is the time that they refuse.
        return True
