import pytest

from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.guest.stores.mail.store import addresses, parse
from cleanstage.stores.mail.seeds import read
from tests.support.commands import write_files


def test_an_mbox_is_split_into_its_messages(tmp_path):
    head = "From c1@example.com Mon Mar  3 09:00:00 2025\n"
    head += "From: C <c1@example.com>\nSubject: =?utf-8?q?caf=C3=A9?=\n\n"
    write_files(tmp_path, {"box": f"{head}>From here on\n\n{head}second\n"})
    messages = [
        parse(entry["raw"].encode("latin-1"))
        for entry in read(tmp_path / "box", private_paths=PrivatePaths([]))
    ]
    assert [(one["from"], one["subject"], one["body"].strip()) for one in messages] == [
        ("c1@example.com", "café", "From here on"),
        ("c1@example.com", "café", "second"),
    ]


def test_mail_in_a_folder_is_numbered_in_the_order_of_its_names(tmp_path):
    write_files(
        tmp_path,
        {"10.eml": "From: b@example.com\n\n", "2.csv": "From;To;Body\na@example.com;x@example.com;Hi\n"},
    )
    first, second = read(tmp_path, private_paths=PrivatePaths([]))
    assert (first["to"], first["body"], first["folder"]) == (["x@example.com"], "Hi", "inbox")
    assert "b@example.com" in second["raw"]


@pytest.mark.parametrize(
    "written",
    [
        "One, Customer <c1@example.com>; Two, Customer <c2@example.com>",
        "One, Customer <c1@example.com>, Two, Customer <c2@example.com>",
        '"One, Customer" <c1@example.com>, c2@example.com,',
        "c1@example.com, Two <c2@example.com>",
    ],
)
def test_a_comma_in_a_name_makes_no_address(written):
    assert addresses([written]) == ["c1@example.com", "c2@example.com"]


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.eml", "Dear customer,\n\nFrom: us", None, "no From: header"),
        ("a.csv", "from,subjekt\na@example.com,x\n", 1, "no field 'subjekt'"),
        ("a.csv", "from,subject\n,x\n", 2, "no address"),
    ],
)
def test_a_bad_seed_stops_with_file_line_and_cause(tmp_path, name, content, line, cause):
    file = write_files(tmp_path, {name: content}) / name
    with pytest.raises(InputError, match=cause) as refused:
        list(read(file, PrivatePaths([])))
    assert (refused.value.file, refused.value.line) == (file, line)
