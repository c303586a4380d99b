"""Coverage-guided fuzzing of the parsers that cleanstage wrote itself. Needs `pip install atheris`.

    python benchmarks/fuzz.py frames|events|sql|globs|tables [--seconds 600]

A parser may refuse its input with its own error. Any other exception, or five seconds on one input, is a
finding: libFuzzer stops, and saves that input.
"""

import argparse
import contextlib
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["cleanstage"]):
    from cleanstage.errors import InputError
    from cleanstage.files import tables
    from cleanstage.guest import wire
    from cleanstage.models import transport
    from cleanstage.stores import globs
    from cleanstage.stores.postgres import psql


def pieces(data):
    size = 1 + len(data) % 13
    return [data[start : start + size] for start in range(0, len(data), size)]


def frames(data, _):
    opened = []
    stream = wire.Stream(len, opened.append, host=True)
    opened.append(stream.open("ours"))
    with contextlib.suppress(wire.WireError):
        for piece in pieces(data):
            stream.feed(piece)
    stream.fail("the end")
    for channel in opened:
        with contextlib.suppress(wire.WireError):
            while True:
                channel.receive()


def events(data, _):
    def read(parts):
        try:
            return repr(list(transport.events(parts)))
        except transport.Cut:
            return None

    text = data.decode(errors="replace")
    assert read([text]) == read(pieces(text)), "where the stream is cut into pieces matters"


def sql(data, _):
    lines = data.decode(errors="replace").splitlines(keepends=True)
    with contextlib.suppress(InputError):
        for statement in psql.statements(lines, Path("seed.sql")):
            assert 1 <= statement.line <= len(lines)


def glob(data, _):
    pattern, _, path = data.decode(errors="replace").partition("\0")
    covered = globs.covers(pattern, path)
    if pattern.count("*") < 4 and len(path) < 200:  # beyond that, the regular expression is the slow one
        twin = "[^/]*".join(map(re.escape, pattern.rstrip("/").split("*"))) + "(/.*)?"
        assert covered == bool(re.fullmatch(twin, path, re.DOTALL))


def table(data, folder):
    path = folder / ("table" + (".csv", ".tsv", ".json", ".jsonl")[data[0] % 4 if data else 0])
    path.write_bytes(data[1:])
    with contextlib.suppress(InputError):
        for _ in tables.read_table(path, ["id", "total"]).records():
            pass


def frame(kind, payload=b""):
    return wire.HEADER.pack(kind, 2, len(payload)) + payload


# Each parser's target, and inputs to start from.
TARGETS = {
    "frames": (frames, [frame(wire.OPEN, b"a") + frame(wire.DATA, wire.encode([1])) + frame(wire.CLOSE)]),
    "events": (events, [b': note\r\nevent: a\ndata: {"a":\ndata: [1]}\n\ndata: [DONE]\n\n']),
    "sql": (
        sql,
        [
            b"\\c db\nselect E'\\'', \"a;\" /* /* ; */ */; -- ;\ncopy t (a) from stdin;\n1\n\\.\n",
            b"create function f() returns int begin atomic select case when $a$;$a$ then 1 end; end;",
        ],
    ),
    "globs": (glob, [b"files/a*b/*\0files/a-b/c/d"]),
    "tables": (
        table,
        [
            b'\0Title\r\n\r\nid;total\r\n1;"2,5\n"\r\n',
            b"\1" + "id\ttotal\n1\té\n".encode("utf-16"),
            b'\2{"rows": [{"id": 1, "total": [2.5]}]}',
            b'\3{"id": 1}\n{"total": null}\n',
        ],
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parser", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    target, examples = TARGETS[options.parser]
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{options.parser}-"))
    (corpus := folder / "corpus").mkdir()
    for number, example in enumerate(examples):
        (corpus / str(number)).write_bytes(example)
    limits = [f"-max_total_time={options.seconds}", "-timeout=5", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(corpus), "-seed=1", *limits], lambda data: target(data, folder))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
