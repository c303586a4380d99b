import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cleanstage.stores.globs import covers


@pytest.mark.parametrize(
    ("glob", "covered", "not_covered"),
    [
        ("postgres/orders/o1", "postgres/orders/o1", "postgres/orders/o10"),
        ("postgres/orders", "postgres/orders/o1", "postgres/orders_old/o1"),
        ("files/receipts/", "files/receipts/a/b.txt", "files/receipts.txt"),
        ("files/*.txt", "files/a.txt", "files/a/b.txt"),
        ("postgres/*/o1,*", "postgres/lines/o1,7", "postgres/lines/o2,o1"),
        ("files/[a]?", "files/[a]?", "files/ab"),
    ],
)
def test_a_path_covers_all_below_it_and_a_star_stays_in_its_segment(glob, covered, not_covered):
    assert covers(glob, covered)
    assert not covers(glob, not_covered)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("ab*/", max_size=7), st.text("ab/", max_size=7))
def test_globs_agree_with_their_regular_expression(glob, path):
    pattern = "[^/]*".join(map(re.escape, glob.rstrip("/").split("*"))) + "(/.*)?"
    assert covers(glob, path) == bool(re.fullmatch(pattern, path))
