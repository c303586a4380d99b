"""A first suite from a database that exists: its dump as the seed, and a task on one of its rows."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from cleanstage.errors import InputError
from cleanstage.guest.paths import segment
from cleanstage.starter.bridge import leave
from cleanstage.starter.dump import dump
from cleanstage.starter.scrub import Column, Scrubber
from cleanstage.watcher import SILENT, Watcher

_NEW_VALUE = "reviewed"
# Text columns that are safe to set: in no constraint or unique index, in a table with a simple key
# and no triggers.
_CANDIDATES = f"""
select n.nspname, c.relname, k.attname, a.attname
from pg_class c
join pg_namespace n on n.oid = c.relnamespace and n.nspname !~ '^pg_|^information_schema$'
join pg_constraint p on p.conrelid = c.oid and p.contype = 'p' and cardinality(p.conkey) = 1
join pg_attribute k on k.attrelid = c.oid and k.attnum = p.conkey[1]
 and k.atttypid = any ('{{int2,int4,int8,text,varchar,uuid}}'::regtype[])
join pg_attribute a on a.attrelid = c.oid and a.atttypid = any ('{{text,varchar}}'::regtype[])
 and a.attgenerated = '' and (a.atttypmod < 0 or a.atttypmod - 4 >= {len(_NEW_VALUE)})
where c.relkind = 'r' and has_table_privilege(c.oid, 'select')
 and not c.relispartition and not c.relrowsecurity
 and not exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal)
 and not exists (select from pg_constraint where conrelid = c.oid and a.attnum = any (conkey)
                 and contype <> 'n')
 and not exists (select from pg_index where indrelid = c.oid and indisunique and a.attnum = any (indkey))
order by c.relname ~ 'migration|alembic|changelog', n.nspname <> 'public', c.relname, a.attnum
"""
_SUITE = """\
name: {name}
world:
  postgres: seed.sql
tools: [sql]
system: You look after this database. Change only what you are asked to.
tasks:
  - id: first
    prompt: {prompt}
    requires:
      - sql: {read}
        equals: {before}
    checks:
      - sql: {read}
        equals: {after}
    may_change: [{path}]
    reference:
      - sql: {{query: {write}}}
      - say: Done.
"""


def suite_from_postgres(url: str, folder: Path, watcher: Watcher = SILENT) -> list[Path]:
    """Writes `seed.sql` and `suite.yaml`, and has Git ignore the seed. The database is only ever read."""
    seed, suite = folder / "seed.sql", folder / "suite.yaml"
    for path in (seed, suite):
        if path.exists():
            raise InputError("it exists already", file=path, mend="Choose another folder.")
    settings = _settings(url)
    try:
        # A statement that psycopg prepared would stay in a pooler's session.
        connection = psycopg.connect(make_conninfo(**settings), autocommit=True, prepare_threshold=None)
        with ExitStack() as stack:
            stack.callback(leave, connection)
            scratch = stack.enter_context(_scratch(folder))
            dump(connection, scratch / "raw.sql", watcher)
            # These read the dump's own snapshot, so the task fits the seed however busy the database is.
            scrubber = Scrubber(connection)
            task = _first_task(connection, scrubber)
            # The dump's locks are not held for work that needs no database.
            leave(connection)
            scrubber.copy(scratch / "raw.sql", scratch / "seed.sql")
            _ignore_seed(folder / ".gitignore")
            (scratch / "seed.sql").replace(seed)
    except psycopg.Error as error:
        cause = f"cannot read that database: {str(error).strip()}"
        raise InputError(cause, mend="Check the URL, and that `psql` connects with it.") from None
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.resolve().name).strip("-_.") or "suite"
    suite.write_text(_what_was_scrubbed(scrubber) + _SUITE.format(name=json.dumps(name), **task), "utf-8")
    return [seed, suite]


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A private folder beside the seed, for the dump that still holds credentials."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".dump-", dir=folder) as scratch:
        # In case this process is killed, and the folder stays.
        Path(scratch, ".gitignore").write_text("*\n", "utf-8")
        yield Path(scratch)


def _ignore_seed(gitignore: Path) -> None:
    with gitignore.open("ab") as file:
        if file.tell():
            file.write(b"\n")
        file.write(b"# A copy of a real database. Read it before you commit it.\n/seed.sql\n")


def _what_was_scrubbed(scrubber: Scrubber) -> str:
    lines = []
    if scrubber.replaced:
        lines.append("# In seed.sql, made-up values stand for the credentials in these columns:\n")
        lines += [f"#   {json.dumps('.'.join(column))}\n" for column in sorted(scrubber.replaced)]
    if scrubber.user_mappings:
        lines.append(f"# User mappings of foreign servers left out of seed.sql: {scrubber.user_mappings}\n")
    return "".join(lines)


def _settings(url: str) -> dict[str, Any]:
    try:
        # SQLAlchemy's URLs name a driver.
        given = conninfo_to_dict(re.sub(r"^(postgres\w*)\+\w+://", r"\1://", url))
        return {"connect_timeout": 10, **given, "client_encoding": "UTF8"}
    except psycopg.Error:
        # The parser's own message may quote the password.
        mend = "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        raise InputError("this is no PostgreSQL URL", mend=mend) from None


def _first_task(connection: psycopg.Connection[Any], scrubber: Scrubber) -> dict[str, str]:
    for schema, table, key, column in connection.execute(_CANDIDATES).fetchall():
        if any(scrubber.may_be_secret(Column(schema, table, name)) for name in (key, column)):
            continue
        names = {
            "table": sql.Identifier(schema, table),
            "key": sql.Identifier(key),
            "c": sql.Identifier(column),
        }
        # A plain key reads the same in a prompt, a query and a glob.
        pick = "select {key}::text, {c} from {table} where {c} <> {new} and {key}::text ~ '^[\\w-]+$'"
        # A URL may hold a password.
        pick += " and length({c}) < 200 and strpos({c}, '://') = 0 order by {key} limit 1"
        if row := connection.execute(sql.SQL(pick).format(new=_NEW_VALUE, **names)).fetchone():
            where = sql.SQL(" where {key} = {}").format(row[0], **names)
            shown = table if schema == "public" else f"{schema}.{table}"
            return _task(
                prompt=f"In table {shown}, set {column} to '{_NEW_VALUE}' where {key} is {row[0]}.",
                read=(sql.SQL("select {c} from {table}").format(**names) + where).as_string(),
                write=(
                    sql.SQL("update {table} set {c} = {}").format(_NEW_VALUE, **names) + where
                ).as_string(),
                after=_NEW_VALUE,
                path=f"postgres/{segment(shown)}/{row[0]}",
                before=row[1],
            )
    return _task(
        prompt="Create an empty table first_notes, with one column: body, of type text.",
        read="select count(*) from information_schema.columns where table_name = 'first_notes'",
        write="create table public.first_notes (body text)",
        after=1,
        path="postgres/@schema/first_notes",
        before=0,
    )


def _task(**fields: Any) -> dict[str, str]:
    """JSON is YAML too, and quotes whatever a name or a value holds."""
    return {name: json.dumps(value, ensure_ascii=False) for name, value in fields.items()}
