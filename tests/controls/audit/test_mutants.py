import itertools

import pytest

from cleanstage.controls.audit.mutants import mutants, sample
from cleanstage.controls.scripts import may_write
from cleanstage.controls.swap.williams import williams
from cleanstage.suite.steps import Step


def edits(tool, kind, **arguments):
    found = mutants([Step.call(tool, **arguments)])
    return [mutant.script[0].arguments for mutant in found if mutant.kind == kind]


def queries(query, kind):
    return [arguments["query"] for arguments in edits("sql", kind, query=query)]


def test_a_write_is_dropped_and_doubled_but_reads_and_words_are_left_alone():
    read, write = Step.call("sql", query="select 1 from t"), Step.call("close_day")
    say = Step.model_validate({"say": "Closed 3 days."})
    assert [mutant.script for mutant in mutants([read, write, say])] == [
        [read, say],
        [read, write, write, say],
    ]


def test_numbers_ids_and_texts_in_sql_are_altered_one_at_a_time():
    query = "update t2 set n = 12.50, note = 'it''s 4 where' where id = 'o09' -- 7"
    assert queries(query, "number") == [query.replace("12.50", "11.50")]
    assert queries(query, "id") == [query.replace("o09", "o10")]
    assert queries(query, "text") == [query.replace("it''s 4 where", "something else")]
    assert queries(query, "where") == ["update t2 set n = 12.50, note = 'it''s 4 where'"]


def test_each_where_is_removed_up_to_the_end_of_its_own_clause():
    query = "delete from a WHERE id in (select id from b where x) returning id; delete from c"
    assert queries(query, "where") == [
        "delete from a returning id; delete from c",
        "delete from a WHERE id in (select id from b ) returning id; delete from c",
    ]


def test_nested_arguments_are_altered_and_free_text_is_replaced_whole():
    arguments = {"items": [{"id": "#W007", "count": 1}], "note": "Refunded o1"}
    assert edits("ship", "id", **arguments) == [arguments | {"items": [{"id": "#W008", "count": 1}]}]
    assert edits("ship", "number", **arguments) == [arguments | {"items": [{"id": "#W007", "count": 2}]}]
    assert edits("ship", "text", **arguments) == [arguments | {"note": "something else"}]


def test_a_shell_command_keeps_its_redirections_and_variables():
    command = "echo 40 > out/o1.txt 2>&1 $1"
    assert edits("shell", "number", command=command) == [{"command": command.replace("40", "39")}]
    assert edits("shell", "id", command=command) == [{"command": command.replace("o1", "o2")}]


def test_a_sample_is_repeatable_and_holds_every_kind():
    found = mutants(
        [Step.call("sql", query=f"update t set a = {n}, b = 'x' where c = 'o1'") for n in range(9)]
    )
    drawn = sample(found, 6, "task")
    assert drawn == sample(found, 6, "task") != sample(found, 6, "other")
    assert sorted(mutant.kind for mutant in drawn) == ["doubled", "dropped", "id", "number", "text", "where"]


def test_a_sample_takes_mutants_of_look_ups_last():
    found = mutants([Step.call("get_order", id=f"o{n}") for n in range(9)] + [Step.call("cancel", id="o1")])
    assert all("(cancel)" in mutant.what for mutant in sample(found, 3, "task"))


@pytest.mark.parametrize(
    "query", ["with gone as (delete from t returning *) select * from gone", "select refund('o1')"]
)
def test_a_select_that_can_write_is_not_taken_for_a_read(query):
    assert may_write(Step.call("sql", query=query))


@pytest.mark.parametrize("n", range(1, 12))
def test_a_williams_design_puts_every_task_straight_after_every_other(n):
    rows = williams(n)
    assert all(sorted(row) == list(range(n)) for row in rows)
    assert {pair for row in rows for pair in itertools.pairwise(row)} == set(
        itertools.permutations(range(n), 2)
    )
    assert len(rows) <= n + 1
