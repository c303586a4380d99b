import pytest

from cleanstage.errors import InputError
from cleanstage.suite.lint.options import among, whole, wholes


def test_the_order_in_which_options_are_given_changes_nothing():
    assert wholes("depth", [9, 1, 9], 0, 10) == [1, 9]
    assert among("kind", ["b", "a"], ["a", "b", "c"]) == ["a", "b"]


@pytest.mark.parametrize("value", [True, 2.0, "2", 11])
def test_what_is_no_whole_number_in_range_is_refused_by_its_name(value):
    with pytest.raises(InputError, match=r"^depth "):
        whole("depth", value, 0, 10)
