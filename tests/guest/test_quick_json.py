import _json
import json
import runpy
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cleanstage.guest import quick_json

TEXTS = st.text(st.characters(exclude_categories=()))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=10,
)


@given(VALUES, st.booleans(), st.booleans(), st.booleans())
def test_it_writes_and_reads_as_json_does(value, compact, sort_keys, ascii_only):
    separators = (",", ":") if compact else None
    text = json.dumps(value, separators=separators, sort_keys=sort_keys, ensure_ascii=ascii_only)
    assert quick_json.encoder(compact=compact, sort_keys=sort_keys, ascii_only=ascii_only)(value) == text
    for form in (text, f" {text}\n", text.encode(errors="surrogatepass")):
        assert repr(quick_json.loads(form)) == repr(json.loads(form))


@pytest.mark.parametrize("text", ["", "1 2", '{"a":', '"\n"', "[1,]", b"\xff"])
def test_what_is_not_json_is_refused(text):
    with pytest.raises(ValueError, match=r"line 1|can't decode"):
        quick_json.loads(text)


def test_what_json_cannot_hold_is_refused():
    with pytest.raises(TypeError, match="type set is not JSON"):
        quick_json.dumps([{1}])


def needs_another_hook(decoder):
    return decoder.hook_of_a_later_python


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("make_scanner", needs_another_hook),
        ("make_scanner", lambda decoder: lambda text, start: ("misread", len(text))),
        ("make_encoder", lambda fewer, parameters: None),
        ("make_encoder", lambda *_: lambda value, level: ["miswritten"]),
    ],
)
def test_json_does_the_work_where_pythons_private_half_differs(monkeypatch, name, changed):
    monkeypatch.setattr(_json, name, changed)
    module = runpy.run_path(quick_json.__file__)
    value = {"b": "é", "a": [1.5, None]}
    assert module["dumps"](value) == '{"b":"\\u00e9","a":[1.5,null]}'
    shown = module["encoder"](compact=False, sort_keys=True, ascii_only=False)(value)
    assert shown == '{"a": [1.5, null], "b": "é"}'
    assert module["loads"](shown.encode()) == value


def test_a_plain_trial_imports_neither_json_nor_re():
    modules = """main stores.postgres.store stores.files.store stores.files.tools stores.memory.store
        tools.shell tools.sql ops.trial ops.diff ops.loop ops.inspect"""
    code = f"""
import sys
sys.path[:0] = {sys.path}
for name in {modules.split()}:
    __import__("cleanstage.guest." + name)
print(sorted({{"json", "re"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True, timeout=60) == "[]\n"
