from types import SimpleNamespace

import pytest

from cleanstage.checks.changes.comparison import compare
from cleanstage.checks.changes.same_as_reference import SameAsReferenceCheck
from cleanstage.guest.records import as_text, keyless
from cleanstage.stores.changes import Change
from tests.support.shop import TASK, run_suite, sql, write_suite


def added(path, **after):
    return Change.between(path, None, after)


def changed(path, **after):
    return Change.between(path, dict.fromkeys(after, "old"), after)


REFUND = added("postgres/refunds/1", id=1, amount=130, at="09:00")
LATER = added("postgres/refunds/2", id=2, amount=130.0, at="09:01")


@pytest.mark.parametrize("ignore", [["postgres/refunds/*/id", "postgres/*/*/at"], ["id", "at"]])
def test_generated_ids_and_times_can_be_ignored_but_a_duplicate_counts(ignore):
    assert not compare([LATER], [REFUND], []).passed
    assert compare([LATER], [REFUND], ignore).passed
    twice = compare([REFUND, LATER], [REFUND], ignore)
    assert not twice.passed and "not in the reference: postgres/refunds/2 added" in twice.detail


def test_the_order_of_mails_does_not_count_but_the_name_of_a_file_does():
    one, other = {"to": ["c1"]}, {"to": ["c2"]}
    assert compare(
        [added("mail/1", **one), added("mail/2", **other)],
        [added("mail/1", **other), added("mail/2", **one)],
        [],
    ).passed
    assert not compare([added("files/a", content="x")], [added("files/b", content="x")], []).passed


def test_a_mismatch_names_the_record_the_field_and_both_values():
    found = compare(
        [changed("postgres/orders/o1", sku="7", n=True)], [changed("postgres/orders/o1", sku="007", n=1)], []
    )
    assert found == (False, 'postgres/orders/o1: sku expected "007", got "7", n expected 1, got true')


def test_a_change_to_ignored_columns_alone_is_none():
    assert compare([changed("postgres/orders/o1", at="now")], [], ["at"]).passed
    assert compare([], [changed("postgres/orders/o1", at="now")], []).detail.startswith(
        "missing: postgres/orders/o1"
    )


def test_ignoring_a_store_leaves_a_column_of_its_name_judged():
    wrong, right = (changed("postgres/users/1", mail=to) for to in ("c2@example.com", "c1@example.com"))
    assert not compare([wrong], [right], ["mail"]).passed
    assert compare([right, added("mail/1", to=[])], [right], ["mail"]).passed


def test_a_row_without_a_key_is_known_by_the_columns_that_are_not_ignored():
    def row(at, *, gone):
        record = {"note": "a", "at": at}
        [(path, _)] = keyless("postgres/log/", [as_text(record)])
        return Change.between(path, record, None) if gone else Change.between(path, None, record)

    def passed(actual, expected, ignore):
        context = SimpleNamespace(changes=actual, reference_changes=[expected], ignore=[])
        return SameAsReferenceCheck(same_as_reference={"ignore": ignore}).verdict(context).passed

    touched = [row("09:00", gone=True), row("09:01", gone=False)]
    one, other = [row("09:00", gone=True)], [row("09:01", gone=True)]
    assert passed(touched, [], ["at"]) and passed([], touched, ["at"]) and passed(one, other, ["at"])
    assert not (passed(touched, [], []) or passed(one, other, []) or passed(one, [], ["at"]))


def test_a_further_look_up_is_no_change_but_a_further_write_is():
    post = added("http/crm/1", method="POST")
    assert compare([added("http/crm/1", method="GET"), added("http/crm/2", method="POST")], [post], []).passed
    assert not compare([post, added("http/crm/2", method="DELETE")], [post], []).passed


def test_where_only_the_spelling_changes_it_counts():
    def becomes(old, new):
        return [Change.between("sqlite/desk/visits/1", {"day": old}, {"day": new})]

    tidied = becomes("2025-03-04T00:00", "2025-03-04")
    assert compare(tidied, tidied, []).passed
    assert not compare([], tidied, []).passed
    assert not compare(becomes("it\u2019s", "it's"), [], []).passed
    otherwise = compare(becomes("2025-03-04T00:00", "2025-03-04 00:00"), tidied, [])
    assert not otherwise.passed
    assert 'day expected "2025-03-04"' in otherwise.detail
    assert compare(becomes(None, "2025-03-04T00:00"), becomes(None, "2025-03-04"), []).passed


def test_a_huge_difference_is_counted_and_not_listed():
    found = compare((added(f"memory/{n}", value=n) for n in range(3000)), [], [])
    assert found.detail.endswith("and 2,990 more") and found.detail.count("\n") == 10


@pytest.mark.docker
def test_each_right_end_state_passes_and_another_fails():
    def settle(status):
        return [sql(f"update orders set status = '{status}', updated_at = now() where id = 'o1'")]

    task = {"checks": [{"same_as_reference": {"ignore": ["updated_at"]}}], "reference": settle("refunded")}
    task["alternatives"] = [settle("credited")]
    agents = {status: {"script": settle(status)} for status in ("credited", "lost")}
    right, wrong = run_suite(write_suite(tasks=[TASK | task], agents=agents), list(agents))
    assert (right.status, wrong.status) == ("pass", "fail")
    assert 'status expected "refunded", got "lost"' in wrong.checks[0].detail
