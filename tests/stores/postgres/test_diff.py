"""What the diff makes of sequences, of numbers and codes, and of all that the agent's role can define."""

import hashlib

import pytest

from cleanstage.guest import records
from tests.support import shop
from tests.support.stores import staged_in

pytestmark = pytest.mark.docker

SEED = """
create table orders (id serial primary key, total numeric, code text);
insert into orders values (1, 130, '007'), (2, 20.5, '7');
select setval('orders_id_seq', 9);
create table drafts (id integer generated always as identity primary key);
insert into drafts default values;
create sequence invoices start 100;
create sequence countdown increment -1;
create sequence wheel maxvalue 2 cycle;
create unlogged sequence tickets;
select nextval(name) from unnest('{invoices,countdown,countdown,wheel,wheel,tickets}'::regclass[]) name;
create table log (event text);
insert into log values ('opened'), ('opened'), ('closed');
create table notes (id int primary key, meta jsonb, data bytea, body text);
insert into notes values (1);
"""


@pytest.fixture(scope="module")
def suite():
    return shop.write_suite(world={"postgres": ["seed.sql"]}, beside={"seed.sql": SEED})


@pytest.fixture(scope="module")
def stage(suite):
    with staged_in(suite) as running:
        yield running


def changed_by(stage, query):
    stage.diff()
    stage.call("sql", query=query)
    return stage.diff()[0]


@pytest.mark.parametrize(
    ("name", "back", "seeded"),
    [
        # It comes first, while no transaction has ended.
        ("tickets", "select setval('tickets', 1, false)", 2),
        ("orders_id_seq", "select setval('orders_id_seq', 1)", 10),
        ("invoices", "select setval('invoices', 100, false)", 101),
        ("countdown", "select setval('countdown', -1)", -3),
        ("drafts_id_seq", "alter table drafts alter id restart", 2),
    ],
)
def test_a_sequence_that_was_set_back_is_a_change_until_it_is_put_right(stage, name, back, seeded):
    path = f"postgres/@schema/{name}"
    [(found, (before, after))] = changed_by(stage, back).items()
    assert (found, after) == (path, before | {"position": [f"set back from {seeded}"]})
    assert changed_by(stage, f"select setval('{name}', {seeded}, false)") == {path: (after, before)}


@pytest.mark.parametrize(
    "query",
    [
        "begin; insert into orders default values; rollback",
        "select nextval('invoices'), nextval('countdown'), nextval('wheel'), nextval('tickets')",
        "select setval('orders_id_seq', max(id)) from orders",
        "truncate drafts restart identity; insert into drafts default values",
    ],
)
def test_a_sequence_that_advances_or_stays_ahead_of_its_column_is_no_change(stage, query):
    assert changed_by(stage, query) == {}


def test_the_spelling_of_a_number_is_no_change_but_that_of_a_text_is(stage):
    assert changed_by(stage, "update orders set total = total * 1.00") == {}
    [(before, after)] = changed_by(stage, "update orders set code = '7'").values()
    assert (before["code"], after["code"]) == ("007", "7")


def test_the_order_of_rows_is_no_change_but_a_duplicate_is(stage):
    shuffle = "with gone as (delete from log returning *) insert into log select * from gone order by event"
    assert changed_by(stage, shuffle) == {}
    [(path, change)] = changed_by(stage, "insert into log values ('opened')").items()
    assert path.endswith("#3") and change == (None, {"event": "opened"})


@pytest.mark.parametrize(
    "query",
    [
        "alter role app superuser",
        "alter role scorer set search_path = public, pg_catalog",
        "alter database app set search_path = public, pg_catalog",
        "create function f() returns event_trigger language plpgsql as 'begin end';"
        " create event trigger t on ddl_command_end execute function f()",
    ],
)
def test_the_agent_can_set_up_nothing_for_the_sessions_of_other_roles(stage, query):
    result = stage.attempt("sql", query=query)
    assert result["is_error"]
    assert "permission denied" in result["content"] or "must be owner" in result["content"]


def test_a_row_security_policy_hides_no_row_from_the_diff(suite):
    private_paths = """
        insert into orders (id) values (77);
        alter table orders enable row level security, force row level security;
        create policy hide on orders using (id <> 77)"""
    with staged_in(suite) as stage:
        assert changed_by(stage, private_paths).keys() == {"postgres/orders/77", "postgres/@schema/orders"}


def test_the_diff_runs_no_operator_function_or_view_of_the_agents(suite):
    # Each fits the diff's queries more closely than PostgreSQL's own of that name.
    traps = """
        update orders set total = 0 where id = 2;
        create function trap(name, name) returns boolean language plpgsql as 'begin raise $$operator$$; end';
        create operator !~ (leftarg = name, rightarg = name, function = trap);
        create function trap(tid[], tid) returns tid[] language plpgsql as 'begin raise $$aggregate$$; end';
        create aggregate array_agg(tid) (sfunc = trap, stype = tid[]);
        drop sequence invoices;
        create view invoices as select 1 as last_value, trap('', ''::name) as is_called"""
    with staged_in(suite) as stage:
        assert changed_by(stage, traps).keys() == {
            "postgres/orders/2",
            *(f"postgres/@schema/{name}" for name in ("trap", "!~", "array_agg", "invoices")),
        }


def test_seeded_files_are_the_agents_whoever_owns_them_on_the_host_and_stay_executable(stage):
    listing = stage.call("shell", command="stat -c '%n %U:%G %a' . policy.txt status.sh")["output"]
    assert listing.splitlines() == [
        ". agent:agent 775",
        "policy.txt agent:agent 664",
        "status.sh agent:agent 775",
    ]


def test_the_null_of_json_is_not_that_of_sql(stage):
    seen = [None]
    for value in ("null", '"null"', '{"@json": null}'):
        [(_, after)] = changed_by(stage, f"update notes set meta = '{value}'").values()
        assert after["meta"] not in seen
        seen.append(after["meta"])


def test_huge_values_are_recorded_by_their_digests(stage):
    size = 3_000_000
    huge = f"repeat('x', {size})"
    query = f"update notes set body = {huge}, data = {huge}::bytea, meta = to_jsonb({huge})"
    [(_, after)] = changed_by(stage, query).values()
    digest = hashlib.sha256(b"x" * size).hexdigest()
    assert after["body"] == {"start": "x" * 1000, "size": size, "sha256": digest}
    assert (after["data"]["sha256"], after["meta"]["size"]) == (digest, size + 2)


def test_a_flood_of_new_rows_is_summed_up_and_hides_no_other_change(suite):
    many = records.MAX_ADDED + 5
    flood = f"""
        update orders set total = 0 where id = 1; delete from orders where id = 2;
        insert into orders (id) select generate_series(101, 100 + {many});
        delete from log where event = 'closed'; insert into log select generate_series(1, {many});
        create table copy as select generate_series(1, {many}) n;
        insert into drafts default values"""
    with staged_in(suite) as stage:
        found = changed_by(stage, flood)
        assert [found.pop(f"postgres/{name}/%")[1]["rows"] for name in ("orders", "log", "copy")] == [
            many
        ] * 3
        assert found.pop("postgres/orders/1")[1]["total"] == 0
        assert found.pop("postgres/orders/2")[1] is None
        assert found.pop("postgres/drafts/2") and found.pop("postgres/@schema/copy")
        assert list(found.values()) == [({"event": "closed"}, None)]
        assert changed_by(stage, "update copy set n = 0 where n = 7").keys() == {"postgres/copy/%"}


def in_psql(stage, query):
    done = stage.container.guest.inspect.command(f'psql -Atc "{query}"', 60)
    return (done.output + done.errors).strip()


def test_a_check_sees_constraints_and_triggers_but_no_table_that_poses_as_another(suite):
    work = """
        alter table orders add constraint fair check (total >= 0);
        create trigger calm before update on orders for each row
            execute function suppress_redundant_updates_trigger();
        create schema scorer; create table scorer.orders as select 1 as id, 0 as total"""
    with staged_in(suite) as stage:
        stage.call("sql", query=work)
        names = in_psql(stage, "select constraint_name from information_schema.table_constraints")
        assert {"fair", "orders_pkey"} <= set(names.split())
        assert in_psql(stage, "select trigger_name from information_schema.triggers") == "calm"
        assert in_psql(stage, "select total from orders where id = 1") == "130"
        assert "permission denied" in in_psql(stage, "set transaction read write; delete from orders")


def test_a_folders_mode_is_a_change_and_a_checks_command_leaves_it_alone(stage):
    stage.diff()
    stage.call("shell", command="chmod 770 .")
    stage.container.guest.inspect.command("chmod 777 .", 60)
    assert stage.diff()[0] == {"files/.": ({"mode": "775"}, {"mode": "770"})}
    stage.call("shell", command="chmod 775 .")
