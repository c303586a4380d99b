"""The seeds of the index, the mailbox and the payment service."""

import io
import zipfile

import pytest
from matplotlib.figure import Figure

from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.guest.stores.mail.store import addresses, parse
from cleanstage.stores.index import seeds as documents
from cleanstage.stores.mail import seeds as mail
from cleanstage.stores.payments import seeds as payments
from tests.support.commands import write_files


def word(*paragraphs):
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in paragraphs)
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        archive.writestr(
            "word/document.xml", f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
        )
    return out.getvalue()


def pdf(text):
    figure, out = Figure(), io.BytesIO()
    figure.text(0.1, 0.5, text)
    figure.savefig(out, format="pdf")
    return out.getvalue()


def test_a_folder_of_documents_gives_their_text(tmp_path):
    files = {
        "a/policy.md": "# Café rules\r\nText".encode("cp1252"),
        "page.html": "<style>p {}</style><h1>One</h1><p>two <b>bold</b> &amp; more</p>",
        "letter.docx": word("first", "第二"),
        "scan.pdf": pdf("thirty"),
        "logo.png": b"\x89PNG\0",
        ".hidden": "x",
    }
    assert dict(documents.read(write_files(tmp_path, files), private_paths=PrivatePaths([]))) == {
        "a/policy.md": {"title": "Café rules", "text": "# Café rules\nText"},
        "page.html": {"title": "page", "text": "One\ntwo bold & more"},
        "letter.docx": {"title": "letter", "text": "first\n第二"},
        "scan.pdf": {"title": "scan", "text": "thirty"},
    }


def test_a_table_of_documents_keeps_its_other_columns(tmp_path):
    write_files(tmp_path, {"d.jsonl": '{"doc_id": 7, "Content": "text", "year": 2024}'})
    assert list(documents.read(tmp_path / "d.jsonl", private_paths=PrivatePaths([]))) == [
        ("7", {"year": 2024, "title": "7", "text": "text"})
    ]


def test_an_mbox_is_split_into_its_messages(tmp_path):
    head = "From c1@example.com Mon Mar  3 09:00:00 2025\n"
    head += "From: C <c1@example.com>\nSubject: =?utf-8?q?caf=C3=A9?=\n\n"
    write_files(tmp_path, {"box": f"{head}>From here on\n\n{head}second\n"})
    messages = [
        parse(entry["raw"].encode("latin-1"))
        for entry in mail.read(tmp_path / "box", private_paths=PrivatePaths([]))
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
    first, second = mail.read(tmp_path, private_paths=PrivatePaths([]))
    assert (first["to"], first["body"], first["folder"]) == (["x@example.com"], "Hi", "inbox")
    assert "b@example.com" in second["raw"]


def test_seeded_refunds_count_against_their_charge(tmp_path):
    write_files(tmp_path, {"p.csv": "ID,Amount,Charge,Order\nch_1,4500,,o1\nre_1,500,ch_1,\n"})
    records = payments.read([tmp_path / "p.csv"])
    assert (records["ch_1"]["amount_refunded"], records["ch_1"]["metadata"]) == (500, {"Order": "o1"})
    assert (records["re_1"]["type"], records["re_1"]["currency"]) == ("refund", "usd")


def test_an_export_keeps_what_was_refunded_and_what_is_only_held(tmp_path):
    text = "id,amount,Amount Refunded,Captured,Customer ID,charge_id\n"
    text += "ch_1,4500,700,true,c1,\nch_2,100,0,FALSE,c2,\nre_1,500,,,,ch_1\n"
    records = payments.read([write_files(tmp_path, {"p.csv": text}) / "p.csv"])
    facts = ("type", "amount_refunded", "captured", "customer", "metadata")
    assert [[record.get(name) for name in facts] for record in records.values()] == [
        ["charge", 700, True, "c1", {}],
        ["charge", 0, False, "c2", {}],
        ["refund", None, None, None, {}],
    ]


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


READERS = {
    "index": lambda path: list(documents.read(path, private_paths=PrivatePaths([]))),
    "mail": lambda path: list(mail.read(path, private_paths=PrivatePaths([]))),
}
READERS["payments"] = lambda path: payments.read([path])


@pytest.mark.parametrize(
    ("store", "name", "content", "line", "cause"),
    [
        ("index", "a.bin", b"abc\0\0\x01", None, "no document whose text"),
        ("index", "a.docx", b"not a zip", None, "no Word document"),
        ("index", "a.pdf", b"%PDF-1.4 cut", None, "cannot read this PDF"),
        ("index", "a.csv", "id,words\n1,x\n", 1, "no column holds the text"),
        ("index", "a.csv", "id,text\n1,x\n1,y\n", 3, "on line 2 too"),
        ("mail", "a.eml", "Dear customer,\n\nFrom: us", None, "no From: header"),
        ("mail", "a.csv", "from,subjekt\na@example.com,x\n", 1, "no field 'subjekt'"),
        ("mail", "a.csv", "from,subject\n,x\n", 2, "no address"),
        ("payments", "a.csv", "id,amount\nch_1,20.00\n", 2, "no count of cents"),
        ("payments", "a.jsonl", '{"id": "ch_1", "amount": 19.99}', 1, "no count of cents"),
        ("payments", "a.csv", "id,amount\nch_1,1\nch_1,2\n", 3, "is taken"),
        ("payments", "a.csv", "id,amount,charge\nre_1,1,ch_9\n", 2, "no charge ch_9"),
        ("payments", "a.csv", "id,amount,charge\nch_1,1,\nre_1,2,ch_1\n", 3, "exceed"),
        ("payments", "a.csv", "id,amount,amount_refunded\nch_1,1,2\n", 2, "exceed"),
        ("payments", "a.csv", "id,amount,type\nre_1,1,Refund\n", 2, "names no charge"),
        ("payments", "a.csv", "id,amount,currency\nch_1,1,$\n", 2, "no currency"),
        ("payments", "a.csv", "id,amount,currency,charge\nch_1,1,,\nre_1,1,eur,ch_1\n", 3, "in usd, not eur"),
        ("payments", "a.csv", "id,amount\nch_1,\n", 2, "no amount"),
    ],
)
def test_a_bad_seed_stops_with_file_line_and_cause(tmp_path, store, name, content, line, cause):
    with pytest.raises(InputError, match=cause) as refused:
        READERS[store](write_files(tmp_path, {name: content}) / name)
    assert (refused.value.file, refused.value.line) == (tmp_path / name, line)
