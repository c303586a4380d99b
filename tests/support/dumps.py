"""A PostgreSQL server as a bake has it, to load seeds into and to dump them from again."""

import contextlib
import gzip
import io
import tarfile

from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.source_lines import SourceLines
from cleanstage.image import seeding
from cleanstage.image.world_builder import WorldBuilder
from cleanstage.stores.postgres import connection as sql
from cleanstage.stores.postgres import ops
from cleanstage.suite.world import World
from cleanstage.watcher import SILENT

DUMPS = {
    "plain": [],
    "inserts": ["--column-inserts", "--rows-per-insert=500"],
    "clean and create": ["--clean", "--create"],
    "clean": ["--clean"],
    "custom": ["--format=custom"],
    "directory": ["--format=directory"],
    "tar": ["--format=tar"],
}
FORMS = [*DUMPS, "gzipped", "csv over its schema"]


class Server:
    def __init__(self, container, connection):
        self.container = container
        self.connection = connection

    def query(self, text):
        cursor = self.connection.execute(text)
        return cursor.fetchall() if cursor.description else None

    def load(self, *seeds):
        """Into an empty database."""
        for (schema,) in self.query("select nspname from pg_namespace where nspname !~ '^pg_|^information_'"):
            self.query(f'drop schema "{schema}" cascade')
        self.query(
            "create schema public; grant usage on schema public to public; alter database app reset all"
        )
        seeding.seed(self.container, World(postgres=list(seeds)), PrivatePaths([]), SILENT)

    def records(self):
        return dict(self.container.guest.diff.present("postgres"))

    def _run(self, command):
        done = self.container.guest.files.run(command, login="app")
        assert done.exit_code == 0, done.output

    def dump(self, target, *options):
        self._run("rm -rf /tmp/dump")
        self._run([ops.program(self.container.guest, "pg_dump"), "-f", "/tmp/dump", *options])
        self._run("tar -C /tmp -cf /tmp/dump.tar dump")
        packed = io.BytesIO()
        self.container.guest.files.download("/tmp/dump.tar", packed)
        packed.seek(0)
        with tarfile.open(fileobj=packed) as archive:
            archive.extractall(target.parent, filter="data")
        return (target.parent / "dump").rename(target)

    def export(self, folder):
        """The database in each of `FORMS`, as the seeds to list for it."""
        forms = {name: [self.dump(folder / name, *options)] for name, options in DUMPS.items()}
        (folder / "dump.sql.gz").write_bytes(gzip.compress((folder / "plain").read_bytes()))
        (folder / "tables").mkdir()
        tables = "select oid::regclass::text from pg_class where relkind in ('r', 'p') and not relispartition"
        for (table,) in self.query(f"{tables} and oid >= 16384"):
            with self.connection.cursor().copy(
                f"copy (table {table}) to stdout (format csv, header)"
            ) as rows:
                (folder / "tables" / f"{table.strip(chr(34))}.csv").write_bytes(b"".join(rows))
        schema = self.dump(folder / "schema.sql", "--schema-only")
        return forms | {
            "gzipped": [folder / "dump.sql.gz"],
            "csv over its schema": [schema, folder / "tables"],
        }


@contextlib.contextmanager
def server():
    builder = WorldBuilder.of(World(postgres=[]), PrivatePaths([]), SourceLines(), SILENT)
    with builder.migrated() as container, sql.connect(container, "app") as connection:
        yield Server(container, connection)
