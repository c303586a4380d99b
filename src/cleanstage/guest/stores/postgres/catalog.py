"""Lists PostgreSQL's tables, sequences and catalogs. These queries run nothing that a user defined."""

_OURS = "n.nspname !~ '^pg_' and n.nspname <> 'information_schema'"


def _name(column: str) -> str:
    return f"case n.nspname when 'public' then '' else n.nspname || '.' end || {column}"


def _no_extension(catalog: str, column: str) -> str:
    members = f"select objid from pg_depend where classid = '{catalog}'::regclass and deptype = 'e'"
    return f"{column} not in ({members})"


# A row for each table: its name in paths and in SQL, its key, its files, and whatever else decides
# how its rows read. A partition's rows are its root's.
TABLES = f"""
select {_name("c.relname")},
       case c.relkind when 'p' then '' else 'only ' end || format('%I.%I', n.nspname, c.relname),
       array(select a.attname::text
             from pg_index i, unnest(i.indkey::int2[]) with ordinality k (number, place), pg_attribute a
             where i.indrelid = c.oid and i.indisprimary and k.place <= i.indnkeyatts
               and (a.attrelid, a.attnum) = (c.oid, k.number)
             order by k.place),
       array(select pg_relation_filepath(part.oid) from pg_class part
             where part.relkind in ('r', 'm')
               and part.oid = any (array(select relid::oid from pg_partition_tree(c.oid)) || c.oid)
             order by 1),
       array(select concat_ws(' ', attnum, attname, atttypid, atttypmod) from pg_attribute
             where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum),
       exists(select from pg_class part where part.relpersistence = 'u'
               and part.oid = any (array(select relid::oid from pg_partition_tree(c.oid)) || c.oid))
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'm') and c.relispopulated and not c.relispartition and {_OURS}
"""

# A row for each sequence: its name in paths and in SQL, its step, whether it wraps around, its files,
# whether it is unlogged, and the table and whole-number column that own it.
SEQUENCES = f"""
select {_name("c.relname")}, format('%I.%I', n.nspname, c.relname), seqincrement, seqcycle,
       array[pg_relation_filepath(c.oid)], c.relpersistence = 'u',
       (select array[t.oid::regclass::text, quote_ident(attname)]
        from pg_depend join pg_class t on t.oid = refobjid and t.relkind in ('r', 'p')
             join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
        where (classid, objid, refclassid) = ('pg_class'::regclass, c.oid, 'pg_class'::regclass)
          and deptype in ('a', 'i') and atttypid = any ('{{int2,int4,int8}}'::regtype[]))
from pg_sequence join pg_class c on c.oid = seqrelid join pg_namespace n on n.oid = c.relnamespace
where {_OURS} and {_no_extension("pg_class", "c.oid")}
"""

# A row for each catalog: its name and its file.
CATALOGS = """
select relname, pg_relation_filepath(oid) from pg_class
where relnamespace = 'pg_catalog'::regnamespace and relkind = 'r' and oid < 16384
"""

# A row for each column of a catalog: the catalog, the column, its type, and the catalog whose ids it holds.
CATALOG_COLUMNS = """
with reference as materialized (
    select fktable, fkcols[1] as name, pktable from pg_get_catalog_foreign_keys() where pkcols = '{oid}'
)
select relname, attname, atttypid::regtype::text, pktable::text
from pg_class c join pg_attribute on attrelid = c.oid
     left join reference on fktable = c.oid and name = attname
where relnamespace = 'pg_catalog'::regnamespace and relkind = 'r' and c.oid < 16384 and attnum > 0
order by relname, attnum
"""
