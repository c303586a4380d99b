import pytest
from pydantic import ValidationError

from cleanstage.stores.sqlite.ops import QueryResult


def test_an_answer_with_neither_rows_nor_an_error_is_not_read_as_no_rows():
    assert QueryResult.model_validate({"rows": []}).error is None
    assert QueryResult.model_validate({"error": "no such table: a"}).error == "no such table: a"
    with pytest.raises(ValidationError, match="neither `rows` nor `error`"):
        QueryResult.model_validate({})
