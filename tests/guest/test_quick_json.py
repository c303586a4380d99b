import json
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


def test_a_plain_trial_imports_neither_json_nor_re():
    modules = """main stores.postgres stores.files stores.memory tools.shell tools.sql tools.files
        ops.trial ops.diff ops.loop ops.inspect"""
    code = f"""
import sys
sys.path[:0] = {sys.path}
for name in {modules.split()}:
    __import__("cleanstage.guest." + name)
print(sorted({{"json", "re"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True, timeout=60) == "[]\n"
