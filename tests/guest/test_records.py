import json

from cleanstage.guest import records


def test_a_huge_value_is_kept_as_a_digest_that_shows_a_change_at_its_end():
    one, other = (records.row_text({"id": 1, "text": "x" * records.MAX_VALUE + end}) for end in "ab")
    assert len(one) < 2000 and json.loads(one)["id"] == 1
    assert records.differ(one, other)
