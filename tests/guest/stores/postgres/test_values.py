import pytest

from cleanstage.guest import paths
from cleanstage.guest.stores.postgres import values


@pytest.mark.parametrize(
    ("type_id", "text", "value"),
    [
        (1700, "130.00", 130),
        (1700, "-0.50", -0.5),
        (1700, "100", 100),
        (1700, "0.123456789012345678900", "0.1234567890123456789"),
        (1700, "NaN", "NaN"),
        (701, "-Infinity", "-Infinity"),
        (701, "2", 2),
        (25, "007", "007"),
        (16, "f", False),
        (3802, '{"a": 1.0, "b": [2.50, 1e2, 1e999]}', {"a": 1, "b": [2.5, 100, "1e999"]}),
        (3802, "[" * 200 + "]" * 200, "[" * 200 + "]" * 200),
        (1007, "{{1,2},{3,NULL}}", [[1, 2], [3, None]]),
        (1009, r'{a,"b,\"c\\","NULL",""}', ["a", 'b,"c\\', "NULL", ""]),
        (1007, "[0:1]={1,2}", "[0:1]={1,2}"),
    ],
)
def test_a_cell_reads_as_its_typed_value(type_id, text, value):
    read = values.reader(type_id)(text)
    assert (read, type(read)) == (value, type(value))


def test_a_list_parameter_reads_back_as_itself():
    listed = [["a", 'b"\\'], [None, "NULL"]]
    assert values.reader(1009)(values.parameter(listed)[1]) == listed


def test_a_key_cannot_pose_as_two():
    assert paths.row_key(["a/b", "c,d%", 7, True]) == "a%2Fb,c%2Cd%25,7,true"
