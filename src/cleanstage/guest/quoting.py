"""Names and texts as SQL spells them, for PostgreSQL and SQLite alike."""

# What either of the two does not take as a bare name.
_RESERVED = """
    add all alter analyse analyze and any array as asc asymmetric authorization autoincrement between binary
    both case cast check collate collation column commit concurrently constraint create cross current_catalog
    current_date current_role current_schema current_time current_timestamp current_user default deferrable
    delete desc distinct do drop else end escape except exists false fetch for foreign freeze from full grant
    group having ilike in index initially inner insert intersect into is isnull join lateral leading left like
    limit localtime localtimestamp natural not nothing notnull null offset on only or order outer overlaps
    placing primary raise references returning right select session_user set similar some symmetric
    system_user table tablesample then to trailing transaction true union unique update user using values
    variadic verbose when where window with"""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def identifier_to_show(name: str) -> str:
    """For SQL that a person reads: quoted only if it must be."""
    bare = name.isascii() and name.isidentifier() and name.islower() and name not in _RESERVED.split()
    return name if bare else identifier(name)


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"
