"""The common objects as SQL would define them, which reads better than their rows in the catalogs.

`facts.py` leaves out the columns that these lines state. Take something out here, and it must go back there.
"""


def _firing(column: str) -> str:
    return f"""case {column} when 'D' then ' (disabled)' when 'R' then ' (on replicas)'
                             when 'A' then ' (always)' else '' end"""


def _owned(catalog: str) -> str:
    return f"{catalog} c join owner o on (o.class, o.id) = ('{catalog}'::regclass, c.oid)"


def _of_relation(catalog: str, column: str) -> str:
    return f"{catalog} c join owner o on (o.class, o.id) = ('pg_class'::regclass, c.{column})"


_NAMED_KINDS = "relkind in ('r', 'p', 'v', 'm', 'f', 'S', 'c')"
_USUAL_RIGHTS = """acldefault(case relkind when 'S' then 's' else 'r' end::"char", relowner)"""

# Each is an aspect of an object, one line of that aspect, and its source. See `schema.py` for `owner`.
LINES = [
    (
        "'kind'",
        """concat_ws(', ',
           case relkind when 'v' then 'view' when 'm' then 'materialized view' when 'S' then 'sequence'
                        when 'c' then 'type' when 'f' then 'foreign table' else 'table' end,
           case when relpersistence = 'u' then 'unlogged' end,
           case when relrowsecurity then 'row security' end,
           case when relforcerowsecurity then 'forced' end,
           pg_get_expr(relpartbound, c.oid),
           (select array_agg(option order by option) from unnest(reloptions) option)::text)""",
        f"{_owned('pg_class')} where {_NAMED_KINDS}",
    ),
    (
        "case relkind when 'c' then 'type' else 'columns' end",
        """concat_ws(' ', attname, format_type(atttypid, atttypmod), case when attnotnull then 'not null' end,
           case when attidentity <> '' then 'identity' end, 'default ' || pg_get_expr(adbin, adrelid),
           (select array_agg(item::text order by item::text) from unnest(attacl) item)::text)""",
        f"""{_owned("pg_class")} join pg_attribute on attrelid = c.oid
            left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
            where attnum > 0 and not attisdropped and {_NAMED_KINDS} and relkind <> 'S'""",
    ),
    (
        "'grants'",
        "coalesce(item::text, 'none')",
        # A grant that was revoked again leaves the usual rights written out.
        f"""{_owned("pg_class")} left join unnest(relacl) item on true where relacl <> {_USUAL_RIGHTS}""",
    ),
    (
        "'constraints'",
        "conname || ' ' || pg_get_constraintdef(c.oid)",
        f"{_owned('pg_constraint')} where contype <> 'n'",
    ),
    (
        "'indexes'",
        "pg_get_indexdef(indexrelid)",
        f"""{_of_relation("pg_index", "indexrelid")} join pg_class r on r.oid = indrelid
            where relkind <> 't'""",
    ),
    ("'inherits'", "inhparent::regclass::text", _of_relation("pg_inherits", "inhrelid")),
    ("'partitioning'", "pg_get_partkeydef(partrelid)", _of_relation("pg_partitioned_table", "partrelid")),
    ("'statistics'", "pg_get_statisticsobjdef(c.oid)", _owned("pg_statistic_ext")),
    (
        "'triggers'",
        f"pg_get_triggerdef(c.oid) || {_firing('tgenabled')}",
        f"{_owned('pg_trigger')} where not tgisinternal",
    ),
    (
        "'policies'",
        """concat_ws(' ', polname, polcmd, polpermissive, polroles::regrole[],
           pg_get_expr(polqual, polrelid), 'with check ' || pg_get_expr(polwithcheck, polrelid))""",
        _owned("pg_policy"),
    ),
    ("'rules'", f"pg_get_ruledef(c.oid) || {_firing('ev_enabled')}", _owned("pg_rewrite")),
    (
        "'comments'",
        """case when classoid = 'pg_class'::regclass and objsubid = 0 and o.depth = 0 then description
           else (pg_identify_object(classoid, objoid, objsubid)).identity || ': ' || description end""",
        "pg_description join owner o on (o.class, o.id) = (classoid, objoid)",
    ),
    (
        "'sequence'",
        "concat_ws(' ', 'by', seqincrement, 'from', seqmin, 'to', seqmax)",
        _of_relation("pg_sequence", "seqrelid"),
    ),
    (
        "'type'",
        """case typtype
           when 'e' then 'enum ' || array(select enumlabel from pg_enum where enumtypid = c.oid
                                          order by enumsortorder)::text
           when 'd' then concat_ws(' ', 'domain', format_type(typbasetype, typtypmod), typnotnull,
                                   pg_get_expr(typdefaultbin, 0))
           else 'range' end""",
        f"{_owned('pg_type')} where typtype in ('e', 'd', 'r')",
    ),
    (
        "'function'",
        "case prokind when 'a' then 'aggregate ' || c.oid::regprocedure::text"
        " else pg_get_functiondef(c.oid) end",
        _owned("pg_proc"),
    ),
    ("'operator'", "c.oid::regoperator::text || ' ' || oprcode::text", _owned("pg_operator")),
    ("'cast'", "castfunc::regprocedure::text", _owned("pg_cast")),
    ("'kind'", "'schema'", _owned("pg_namespace")),
    ("'extension'", "extversion", _owned("pg_extension")),
    (
        "'content'",
        """(select md5(coalesce(string_agg(pageno || md5(data), '' order by pageno), ''))
           from pg_largeobject where loid = c.oid)""",
        # A large object goes by the catalog of its content.
        "pg_largeobject_metadata c join owner o on (o.class, o.id) = ('pg_largeobject'::regclass, c.oid)",
    ),
]
