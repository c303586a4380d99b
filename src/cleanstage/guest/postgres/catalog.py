"""Queries of PostgreSQL's catalog. They read definitions, and run nothing that a user defined."""

_OURS = "n.nspname !~ '^pg_' and n.nspname <> 'information_schema'"


def _name(column: str) -> str:
    return f"case n.nspname when 'public' then '' else n.nspname || '.' end || {column}"


def _firing(column: str) -> str:
    return f"case {column} when 'D' then ' (disabled)' when 'R' then ' (on replicas)' else '' end"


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
               and (part.oid = c.oid or part.oid in (select relid from pg_partition_tree(c.oid)))
             order by 1),
       array(select concat_ws(' ', attnum, attname, atttypid, atttypmod) from pg_attribute
             where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum),
       exists(select from pg_class part where part.relpersistence = 'u'
               and (part.oid = c.oid or part.oid in (select relid from pg_partition_tree(c.oid))))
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

# The files that any change of schema writes to.
FILES = """
select pg_relation_filepath(name::regclass) from unnest(array[
    'pg_class', 'pg_attribute', 'pg_attrdef', 'pg_constraint', 'pg_index', 'pg_inherits', 'pg_trigger',
    'pg_policy', 'pg_rewrite', 'pg_sequence', 'pg_proc', 'pg_type', 'pg_enum', 'pg_namespace',
    'pg_extension', 'pg_operator', 'pg_cast', 'pg_description', 'pg_largeobject', 'pg_largeobject_metadata'
]) name
"""

# Rows of an object's name, an aspect of it, and one line of that aspect.
SCHEMA = f"""
with relation as (
    select c.oid, c.relkind, c.relpersistence, c.relrowsecurity, c.relforcerowsecurity, c.relacl,
           c.relpartbound, c.reloptions, {_name("c.relname")} as name
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p', 'v', 'm', 'f', 'S', 'c') and {_OURS}
      and {_no_extension("pg_class", "c.oid")}
), type as (
    select t.*, {_name("t.typname")} as name from pg_type t join pg_namespace n on n.oid = t.typnamespace
    where t.typtype in ('e', 'd', 'r') and {_OURS} and {_no_extension("pg_type", "t.oid")}
)
select name, 'kind', concat_ws(', ',
       case relkind when 'v' then 'view' when 'm' then 'materialized view' when 'S' then 'sequence'
                    when 'c' then 'type' when 'f' then 'foreign table' else 'table' end,
       case when relpersistence = 'u' then 'unlogged' end,
       case when relrowsecurity then 'row security' end,
       case when relforcerowsecurity then 'forced' end,
       pg_get_expr(relpartbound, oid), reloptions::text)
from relation
union all
select name, case relkind when 'c' then 'type' else 'columns' end,
       concat_ws(' ', attname, format_type(atttypid, atttypmod), case when attnotnull then 'not null' end,
                 case when attidentity <> '' then 'identity' end, 'default ' || pg_get_expr(adbin, adrelid),
                 attacl::text)
from relation r join pg_attribute on attrelid = r.oid
     left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
where attnum > 0 and not attisdropped and relkind <> 'S'
union all
select name, 'constraints', conname || ' ' || pg_get_constraintdef(c.oid)
from relation r join pg_constraint c on conrelid = r.oid where contype <> 'n'
union all
select name, 'indexes', pg_get_indexdef(indexrelid) from relation r join pg_index on indrelid = r.oid
union all
select name, 'inherits', inhparent::regclass::text from relation r join pg_inherits on inhrelid = r.oid
union all
select name, 'triggers', pg_get_triggerdef(t.oid) || {_firing("tgenabled")}
from relation r join pg_trigger t on tgrelid = r.oid where not tgisinternal
union all
select name, 'policies', concat_ws(' ', polname, polcmd, polpermissive, polroles::regrole[],
                                   pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
from relation r join pg_policy on polrelid = r.oid
union all
select name, 'rules', pg_get_ruledef(w.oid) || {_firing("ev_enabled")}
from relation r join pg_rewrite w on ev_class = r.oid
union all
select name, 'grants', unnest(relacl)::text from relation
union all
select name, 'comments', description
from relation r join pg_description on (objoid, classoid) = (r.oid, 'pg_class'::regclass)
union all
select name, 'sequence', concat_ws(' ', 'by', seqincrement, 'from', seqmin, 'to', seqmax)
from relation r join pg_sequence on seqrelid = r.oid
union all
select name, 'type', case typtype
    when 'e' then 'enum ' || array(select enumlabel from pg_enum where enumtypid = t.oid
                                   order by enumsortorder)::text
    when 'd' then concat_ws(' ', 'domain', format_type(typbasetype, typtypmod), typnotnull, typdefault)
    else 'range' end
from type t
union all
select name, 'constraints', pg_get_constraintdef(c.oid) from type t join pg_constraint c on contypid = t.oid
union all
select {_name("proname")}, 'function',
       case prokind when 'a' then 'aggregate ' || p.oid::regprocedure::text else pg_get_functiondef(p.oid) end
from pg_proc p join pg_namespace n on n.oid = pronamespace
where {_OURS} and {_no_extension("pg_proc", "p.oid")}
union all
select {_name("oprname")}, 'operator', o.oid::regoperator::text || ' ' || oprcode::text
from pg_operator o join pg_namespace n on n.oid = oprnamespace
where {_OURS} and {_no_extension("pg_operator", "o.oid")}
union all
select castsource::regtype::text || ' as ' || casttarget::regtype::text, 'cast', castfunc::regprocedure::text
from pg_cast c where c.oid >= 16384 and {_no_extension("pg_cast", "c.oid")}
union all
select nspname, 'kind', 'schema' from pg_namespace n where {_OURS} and nspname <> 'public'
union all
select extname, 'extension', extversion from pg_extension where extname <> 'plpgsql'
union all
select 'large object ' || m.oid, 'content',
       (select md5(coalesce(string_agg(pageno || md5(data), '' order by pageno), ''))
        from pg_largeobject where loid = m.oid)
from pg_largeobject_metadata m
"""
