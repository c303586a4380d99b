import pytest

from cleanstage.errors import InputError
from cleanstage.stores.memory.seeds import read
from tests.support.commands import write_files


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.jsonl", '\ufeff{"key": "tone", "value": "formal"}\r\n\r\n{"key": 7, "value": "x"}\r\n'),
        ("m.json", [{"key": "tone", "value": "formal"}, {"key": "7", "value": "x"}]),
        ("m.json", {"tone": "formal", "7": "x"}),
        ("m.csv", "Key;Value\ntone;formal\n7;x\n"),
    ],
)
def test_memory_reads_the_same_from_every_form(tmp_path, name, content):
    assert read(write_files(tmp_path, {name: content}) / name) == {"tone": "formal", "7": "x"}


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ('{"key": "a", "value": 2}', "on line 1 too"),
        ('{"key": "b"}', "this has key"),
        ("5", "no object"),
        ('{"key": "b", "value": [NaN]}', "NaN"),
    ],
)
def test_a_bad_entry_gives_its_line(tmp_path, second, cause):
    write_files(tmp_path, {"m.jsonl": '{"key": "a", "value": 1}\n' + second})
    with pytest.raises(InputError, match=cause) as refused:
        read(tmp_path / "m.jsonl")
    assert refused.value.line == 2
