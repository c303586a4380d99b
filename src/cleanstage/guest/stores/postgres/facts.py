"""Reads any catalog of PostgreSQL as lines such as `public.orders: relreplident=f`.

The server says which catalogs and columns there are, and all of them are read. This file only lists what to
leave out, so a catalog or column that it has never heard of is compared. Ids are read as the names that they
stand for, so an object that was dropped and made again is the same.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# These move when nothing that a user defined does.
VOLATILE = {
    "pg_statistic": "what ANALYZE sampled",
    "pg_statistic_ext_data": "the same, for extended statistics",
    "pg_shdepend": "an index of the owners and rights that the other catalogs hold",
    "pg_init_privs": "pg_dump's note of the rights that an object was installed with",
}
_VOLATILE_COLUMNS = {
    # Kept by VACUUM and ANALYZE, or moved by a rewrite. The `relhas` hints stay on after a drop.
    "pg_class": """relpages reltuples relallvisible relallfrozen relfrozenxid relminmxid relfilenode
        reltoastrelid relrewrite relnatts relchecks relhasindex relhasrules relhastriggers relhassubclass""",
    # A dropped column leaves a gap in the numbers, and a rewrite puts missing values into the rows.
    "pg_attribute": "attnum attcacheoff atthasmissing attmissingval attndims",
    "pg_index": "indcheckxmin",
    "pg_inherits": "inhseqno",
    "pg_database": "datfrozenxid datminmxid dathasloginevt",
}

# What `definitions.py` states, or follows from what it states: of which rows, and which columns.
_STATED = {
    "pg_class": (
        "true",
        """relname relnamespace reltype relkind relpersistence relrowsecurity relforcerowsecurity
        relispartition relpartbound relacl""",
    ),
    "pg_attribute": (
        "true",
        "attrelid attname atttypid atttypmod attlen attbyval attalign attnotnull atthasdef attacl",
    ),
    "pg_attrdef": ("true", "adrelid adnum adbin"),
    "pg_constraint": (
        "true",
        """conname connamespace contype condeferrable condeferred convalidated conrelid contypid conindid
        conparentid confrelid confupdtype confdeltype confmatchtype connoinherit conkey confkey conpfeqop
        conppeqop conffeqop confdelsetcols conexclop conbin""",
    ),
    "pg_index": (
        "true",
        """indexrelid indrelid indnatts indnkeyatts indisunique indnullsnotdistinct indisprimary
        indisexclusion indimmediate indkey indcollation indclass indoption indexprs indpred""",
    ),
    "pg_inherits": ("true", "inhrelid inhparent"),
    "pg_partitioned_table": (
        "true",
        "partrelid partstrat partnatts partdefid partattrs partclass partcollation partexprs",
    ),
    "pg_statistic_ext": ("true", "stxrelid stxname stxnamespace stxkeys stxkind stxexprs"),
    # An internal trigger carries out a constraint, which says all but whether it is switched off.
    "pg_trigger": (
        "true",
        """tgrelid tgparentid tgname tgfoid tgtype tgisinternal tgconstrrelid tgconstrindid tgconstraint
        tgdeferrable tginitdeferred tgnargs tgattr tgargs tgqual tgoldtable tgnewtable""",
    ),
    "pg_policy": ("true", "polname polrelid polcmd polpermissive polroles polqual polwithcheck"),
    "pg_rewrite": ("true", "rulename ev_class ev_type ev_enabled is_instead ev_qual ev_action"),
    "pg_description": ("true", "objoid classoid objsubid description"),
    "pg_sequence": ("true", "seqrelid seqincrement seqmin seqmax"),
    "pg_enum": ("true", "enumtypid enumsortorder enumlabel"),
    "pg_type": (
        "(c.typtype <> 'b' or c.typinput = 'array_in'::regproc)",
        """typname typnamespace typlen typbyval typtype typcategory typisdefined typdelim typrelid
        typsubscript typelem typarray typinput typoutput typreceive typsend typmodin typmodout typanalyze
        typalign typstorage typnotnull typbasetype typtypmod typndims typdefaultbin typdefault""",
    ),
    "pg_proc": (
        "c.prokind <> 'a'",
        """proname pronamespace prolang procost prorows provariadic prosupport prokind prosecdef proleakproof
        proisstrict proretset provolatile proparallel pronargs pronargdefaults prorettype proargtypes
        proallargtypes proargmodes proargnames proargdefaults protrftypes prosrc probin prosqlbody
        proconfig""",
    ),
    "pg_namespace": ("true", "nspname"),
    "pg_extension": ("true", "extname extversion"),
    "pg_largeobject": ("true", "loid pageno data"),
    # Of a dependency's two ends, one is the line's subject and the other is read from `refobjid`.
    "pg_depend": ("true", "classid objid objsubid refclassid refobjsubid"),
    "pg_shdescription": ("true", "objoid classoid"),
}

# The rows that are read, where that is not all.
_ROWS = {
    # A TOAST table comes with a long column, and stays when that is dropped.
    "pg_attribute": """c.attnum > 0 and not c.attisdropped and (select relnamespace from pg_class
        where oid = c.attrelid) <> 'pg_toast'::regnamespace""",
    # The others follow from definitions. These come from OWNED BY and DEPENDS ON EXTENSION.
    "pg_depend": """(c.deptype = 'x' or c.deptype = 'a' and c.classid = 'pg_class'::regclass
        and c.objid in (select seqrelid from pg_sequence))""",
}

_TYPE_OF_COLUMN = "from pg_type where oid = c.atttypid"
# A value goes without saying if it is null, empty, zero or false; or, in these columns, if it is this one.
_USUAL = {
    "relam": "case when c.relkind in ('r', 'm', 't') then 2 when c.relkind in ('i', 'I') then c.relam end",
    "relispopulated": "true",
    "relreplident": """case when c.relkind in ('r', 'p', 'm') then 'd' else 'n' end::"char" """,
    "reloptions": "case when c.relkind <> 't' then c.reloptions end",
    "relowner": "case when c.relkind in ('t', 'i', 'I') then c.relowner else 'app'::regrole::oid end",
    "attstorage": f"(select typstorage {_TYPE_OF_COLUMN})",
    "attcollation": f"(select typcollation {_TYPE_OF_COLUMN})",
    "attstattarget": "-1",
    "attislocal": "true",
    "conislocal": "true",
    "indisvalid": "true",
    "indisready": "true",
    "indislive": "true",
    "tgenabled": """case when c.tgisinternal then 'O'::"char" else c.tgenabled end""",
    "seqtypid": "'int8'::regtype::oid",
    "seqstart": "1",
    "seqcache": "1",
    "stxstattarget": "-1",
    "typcollation": """case when c.typtype <> 'd' then c.typcollation
        else (select typcollation from pg_type where oid = c.typbasetype) end""",
}
# The kind of object, as `acldefault` spells it, of each list of rights that has a default.
_RIGHTS = {
    "nspacl": "n",
    "proacl": "f",
    "typacl": "T",
    "lomacl": "L",
    "lanacl": "l",
    "fdwacl": "F",
    "srvacl": "S",
    "spcacl": "t",
}
# Columns that are read in a way of their own.
_SHOWN = {
    "refobjid": "(pg_identify_object(c.refclassid, c.refobjid, c.refobjsubid)).identity",
    "prqual": "pg_get_expr(c.prqual, c.prrelid)",
    "prattrs": """nullif(array(select attname from pg_attribute where attrelid = c.prrelid
        and attnum = any (c.prattrs::int2[]) order by 1)::text, '{}')""",
    # The base image's server adds `pg_attver` to each column by itself, with a number that differs between
    # two columns of the same definition. The options that a user sets are kept.
    "attoptions": """(select array_agg(option order by option) from unnest(c.attoptions) option
        where not starts_with(option, 'pg_attver='))::text""",
    "extconfig": "c.extconfig::regclass[]::text",
    # These hold passwords, which no record may.
    "umoptions": "'md5 ' || md5(c.umoptions::text)",
    "subconninfo": "'md5 ' || md5(c.subconninfo)",
    # Each bake draws its own, so only a change is stated. See `schema.py` for `seeded_login`.
    "rolpassword": """case when md5(concat(c.rolname, c.rolpassword)) not in (table seeded_login)
        then 'changed' end""",
}
# The object that a row is about, where neither its own id nor its first reference says so.
_SUBJECTS = {
    "pg_attribute": ("'pg_class'::regclass::oid", "c.attrelid", "c.attnum"),
    "pg_enum": ("'pg_type'::regclass::oid", "c.enumtypid", "0"),
    "pg_depend": ("c.classid", "c.objid", "c.objsubid"),
    "pg_description": ("c.classoid", "c.objoid", "c.objsubid"),
    "pg_seclabel": ("c.classoid", "c.objoid", "c.objsubid"),
    "pg_shdescription": ("c.classoid", "c.objoid", "0"),
    "pg_shseclabel": ("c.classoid", "c.objoid", "0"),
    "pg_largeobject": ("'pg_largeobject'::regclass::oid", "c.loid", "0"),
    "pg_largeobject_metadata": ("'pg_largeobject'::regclass::oid", "c.oid", "0"),
    "pg_auth_members": ("'pg_authid'::regclass::oid", "c.member", "0"),
    "pg_db_role_setting": (
        "case c.setrole when 0 then 'pg_database' else 'pg_authid' end::regclass::oid",
        "case c.setrole when 0 then c.setdatabase else c.setrole end",
        "0",
    ),
}


class Column:
    def __init__(self, name: str, type_name: str, refers_to: str | None) -> None:
        self.name = name
        self.type_name = type_name
        self.refers_to = refers_to
        """The catalog whose ids it holds."""

    def text(self) -> str:
        """SQL for its value in the row `c`, which is null if the value goes without saying."""
        value = f"c.{self.name}"
        if self.name in _SHOWN:
            return _SHOWN[self.name]
        if self.name in _RIGHTS:
            usual = f"acldefault('{_RIGHTS[self.name]}', c.{self.name[:3]}owner)"
            return f"case when not ({value} @> {usual} and {value} <@ {usual}) then {self._spelled()} end"
        if self.name in _USUAL:
            return f"case when {value} is distinct from ({_USUAL[self.name]}) then {self._spelled()} end"
        if self.refers_to == "pg_authid" and self.name.endswith("owner"):
            return f"nullif({self._spelled()}, 'app')"
        nothing = {"boolean": "false", "smallint": "0", "integer": "0", "oid": "0"}.get(self.type_name, "")
        return f"nullif({self._spelled()}, '{nothing}')"

    def _spelled(self) -> str:
        value = f"c.{self.name}"
        if self.refers_to and self.type_name in ("oid[]", "oidvector"):
            return f"""nullif(array(select {self._named("id")} from unnest({value}::oid[])
                with ordinality list (id, place) order by place)::text, '{{}}')"""
        if self.refers_to:
            return f"case when {value}::oid <> 0 then {self._named(f'{value}::oid')} end"
        if self.type_name == "aclitem[]" or self.name == "setconfig":
            in_order = f"array(select item::text from unnest({value}) item order by 1)::text"
            return f"case when {value} is not null then {in_order} end"
        if self.type_name == "pg_node_tree":
            return f"md5(regexp_replace({value}::text, ':location -?[0-9]+', '', 'g'))"
        return f"{value}::text"

    def _named(self, id_: str) -> str:
        return f"(pg_identify_object('{self.refers_to}'::regclass, {id_}, 0)).identity"


class Catalog:
    def __init__(self, name: str) -> None:
        self.name = name
        self.columns: list[Column] = []

    def subject(self) -> tuple[str, str, str]:
        """SQL for the object that the row `c` is about: its catalog, its id, and its column or 0."""
        if self.name in _SUBJECTS:
            return _SUBJECTS[self.name]
        if self.columns[0].name == "oid":
            return f"'{self.name}'::regclass::oid", "c.oid", "0"
        for column in self.columns:
            if column.refers_to:
                return f"'{column.refers_to}'::regclass::oid", f"c.{column.name}::oid", "0"
        return "'pg_class'::regclass::oid", f"'{self.name}'::regclass::oid", "0"

    def rows(self) -> str:
        return _ROWS.get(self.name, "true")

    def facts(self) -> str | None:
        """SQL for the row's `column=value` pairs, or None if the definitions state every column."""
        left_out = {"oid", *_VOLATILE_COLUMNS.get(self.name, "").split()}
        is_stated, stated = _STATED.get(self.name, ("false", ""))
        pairs = []
        for column in self.columns:
            if column.name in left_out:
                continue
            pair = f"'{column.name}=' || ({column.text()})"
            if column.name not in stated.split():
                pairs.append(pair)
            elif is_stated != "true":
                pairs.append(f"case when not {is_stated} then {pair} end")
        if not pairs:
            return None
        return f"concat_ws(', ', {', '.join(pairs)})"


def catalogs(columns: Iterable[tuple[str, str, str, str | None]]) -> list[Catalog]:
    """From the rows of `catalog.CATALOG_COLUMNS`."""
    found: dict[str, Catalog] = {}
    for name, column, type_name, refers_to in columns:
        found.setdefault(name, Catalog(name)).columns.append(Column(column, type_name, refers_to))
    return list(found.values())
