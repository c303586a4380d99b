"""Seeds that read the clock. An order that is due "tomorrow" must be so in every trial of a cached image.

A world that may read the clock is baked a second time, at a much later date. If its records differ, the
clock of its trials starts where the bake's stopped. Where the clock can't be held, the image is not reused.
"""

import datetime
import functools
import re
import uuid
from pathlib import Path

from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.text import read_lines
from cleanstage.suite.world import World

ALWAYS = "always"

# Another year, month, day, weekday, hour and minute.
_MUCH_LATER = datetime.timedelta(days=400, hours=5, minutes=7)
_CLOCK = re.compile(
    r"\b(?:now|age|unixepoch|julianday|timeofday|\w+_timestamp|uuidv7)\s*\("
    r"|\b(?:date|time|datetime)\s*\(\s*\)|\bstrftime\s*\("
    r"|\b(?:current_|local)(?:date|time|timestamp)\b"
    r"""|(?:^|[,;\t'"])\s*(?:now|today|tomorrow|yesterday)[\d :]*(?:[,;\t'"]|$)"""
)
# The tables in which Django, Rails, Prisma, Knex, Flyway, goose, Liquibase and others note each migration.
_MIGRATION_LOG = re.compile(
    r"postgres/[^/]*(migration|schema_(history|version)|db_version|databasechangelog)[^/]*/", re.IGNORECASE
)


def may_read_the_clock(world: World, private_paths: PrivatePaths) -> bool:
    """False only if it is certain, without a second bake, that the seeds do not."""
    if world.migrate or world.setup:
        return True
    databases = [world.postgres or [], *world.sqlite.values()]
    return any(_seeds_mention_the_clock(seeds, private_paths) for seeds in databases)


def _seeds_mention_the_clock(seeds: list[Path], private_paths: PrivatePaths) -> bool:
    from cleanstage.stores.databases.sources import sources

    found = list(sources(seeds, private_paths))
    for kind, path in found:
        if kind in ("archive", "sqlite"):
            # Its own rows are written out, but its defaults and triggers act on those of other seeds.
            if len(found) > 1:
                return True
        elif _mentions_the_clock(path, alone=len(found) == 1):
            return True
    return False


def _mentions_the_clock(path: Path, *, alone: bool) -> bool:
    in_dump = False
    for line in read_lines(path):
        # pg_dump writes every value out, so the defaults in its part of a file are never used.
        if alone and line.startswith("-- PostgreSQL database dump"):
            in_dump = "complete" not in line
        elif in_dump and not line.lower().startswith(("insert ", "update ", "refresh ")):
            continue
        elif (in_dump and line.lower().startswith("refresh ")) or _CLOCK.search(line.lower()):
            return True
    return False


def much_later(world: World) -> World:
    now = world.now or datetime.datetime.now(datetime.UTC)
    return world.model_copy(update={"now": now + _MUCH_LATER})


def is_migration_log(path: str) -> bool:
    return _MIGRATION_LOG.match(path) is not None


@functools.cache
def this_process() -> str:
    return f"process {uuid.uuid4().hex}"


def today() -> str:
    return datetime.datetime.now(datetime.UTC).date().isoformat()


def still_good(good_for: str) -> bool:
    return good_for in (ALWAYS, today(), this_process())
