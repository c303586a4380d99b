"""The diff skips what its evidence says is untouched. A naive reading of every row must agree with it."""

import os
import random

import pytest

from tests.support.stores import staged

pytestmark = pytest.mark.docker

BOTH = [
    "insert into {t} values ({n}, 'v{m}')",
    "insert into {t} (id, v) values ({n}, null), ({n} + 9, 'v{m}')",
    "update {t} set v = 'v{m}' where id % 3 = {m}",
    "update {t} set v = v",
    "update {t} set id = id + 20 where id = {n}",
    "delete from {t} where id = {n}",
    "begin; delete from {t} where id = {n}; insert into {t} (id, v) values ({n} + 40, 'swap'); commit",
    "begin; update {t} set v = 'never'; rollback",
    "create table t{m} (id integer primary key, v text)",
    "create table t{m} (id integer, v text)",
    "drop table t{m}",
    "alter table {t} add column c{m} integer default {n}",
    "alter table {t} drop column c{m}",
    "alter table {t} rename to t{m}",
    "create index i{n} on {t} (v)",
    "vacuum",
]
WRITES = {
    "postgres": [
        *BOTH,
        "update orders set total = total + {m} where id = 'o{m}'",
        "update orders set total = total - 1 where id = 'o{m}'",
        "update order_lines set sku = sku || '/{n}' where quantity = {m}",
        "delete from order_lines where quantity = {m}",
        "delete from order_lines where sku = '7'; insert into order_lines values ('o3', 's{n}', 1)",
        "insert into customers (email) values ('c{n}@example.com')",
        "insert into audit_log values ('opened')",
        "delete from audit_log where ctid = (select min(ctid) from audit_log)",
        "truncate {seeded} cascade",
        "truncate {t}",
        "vacuum (freeze) {seeded}",
        "vacuum (freeze)",
        "vacuum full {seeded}",
        "alter table {seeded} add column d{m} integer default {n}",
        "alter table {seeded} drop column d{m}",
        "alter table order_lines set unlogged",
        "alter table order_lines drop constraint order_lines_pkey",
        "alter table orders alter total type numeric(9, 1)",
        "alter table customers rename tier to rank",
        "begin; savepoint s; update customers set email = 'x{n}'; release s; commit",
    ],
    "sqlite": [
        *BOTH,
        "delete from {t}",
        "update entries set amount = amount + {m} where id = {m}",
        "replace into entries (id, order_id, amount) values ({m}, 'o{n}', {n}.5)",
        "delete from entries where id = {m}",
        "alter table entries add column d{m} default {n}",
        "pragma journal_mode = wal",
        "update entries set order_id = upper(order_id), id = id + {m} where id = {n}",
        "delete from entries",
    ],
}
# Set it higher for a longer search.
SEEDS = range(int(os.environ.get("CLEANSTAGE_TEST_SEEDS", "2")))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_diff_of_random_writes_equals_a_full_comparison(seed):
    dice = random.Random(seed)
    with staged(own_world=False) as stage:
        before = dict(stage.container.guest.diff.present())
        history, kinds = [], set()
        for _ in range(25):
            for engine in ("postgres", "postgres", "postgres", "sqlite", "sqlite"):
                seeded = dice.choice(["orders", "order_lines", "audit_log", "customers"])
                names = {"t": f"t{dice.randrange(2)}", "n": dice.randrange(6), "m": dice.randrange(3)}
                history.append(dice.choice(WRITES[engine]).format(seeded=seeded, **names))
                db = {"db": "ledger"} if engine == "sqlite" else {}
                if stage.attempt("sql", query=history[-1], **db)["is_error"] and not db:
                    stage.call("sql", query="rollback")
            now = dict(stage.container.guest.diff.present())
            pairs = {path: (before.get(path), now.get(path)) for path in before.keys() | now.keys()}
            naive = {path: (old, new) for path, (old, new) in pairs.items() if old != new}
            found = [(path, (old, new)) for path, old, new in stage.container.guest.diff.changes()]
            assert (dict(found), len(found)) == (naive, len(naive)), history
            kinds |= {(old is None, new is None) for old, new in naive.values()}
    assert len(kinds) == 3
