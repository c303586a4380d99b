"""A SQLite seed runs on the host, so it is stopped at a limit or a signal."""

import signal

import pytest

from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.stores.sqlite import connection
from cleanstage.stores.sqlite.script import statements
from cleanstage.stores.sqlite.seeds import build
from tests.support.commands import write_files

ENDLESS = "with recursive c(n) as (select 1 union all select n + 1 from c) "


def run(folder, statement):
    write_files(folder, {"seed.sql": f"create table t (a);\n{statement};\n"})
    build([folder / "seed.sql"], folder / "out.db", private_paths=PrivatePaths([]))


@pytest.mark.parametrize(
    ("limit", "value", "statement", "said"),
    [
        ("SQLITE_SECONDS", 0, ENDLESS + "select n from c", "runs for longer than the limit"),
        ("SQLITE_GROWTH", 2**20, ENDLESS + "insert into t select zeroblob(999) from c", "writes more than"),
        ("MAX_PIECE", 2**20, "insert into t values (zeroblob(2000000))", "larger than the limit of 1 MB"),
    ],
    ids=["time", "growth", "value"],
)
def test_a_statement_is_stopped_at_a_limit(tmp_path, monkeypatch, limit, value, statement, said):
    monkeypatch.setattr(connection, limit, value)
    with pytest.raises(InputError, match=rf"seed\.sql:2: .*{said}"):
        run(tmp_path, statement)


def test_a_signal_ends_a_statement(tmp_path, monkeypatch):
    monkeypatch.setattr(connection.SeedConnection, "_size", lambda _: signal.raise_signal(signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path, ENDLESS + "select count(*) from c")
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_quote_that_is_never_closed_does_not_print_the_rest_of_the_file(tmp_path):
    with pytest.raises(InputError, match="unrecognized token") as caught:
        run(tmp_path, "select '" + "x\n" * 5000)
    assert len(caught.value.cause) <= 300


def test_only_a_semicolon_in_code_ends_a_statement(tmp_path):
    parts = [
        "insert into t values ('a;\nb;\n'), (\"c;\"), ([d;]) /* e;\n*/;",
        "create trigger g after insert on t begin\nselect case when 1 then 2 end;\nend /* g */;",
        "select 1",
    ]
    write_files(tmp_path, {"seed.sql": "\n-- it's;\n".join(parts)})
    assert list(statements(tmp_path / "seed.sql")) == list(zip([1, 6, 10], parts, strict=True))
