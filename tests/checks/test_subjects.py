"""What `reply` and `file` hand to the matchers."""

from types import SimpleNamespace

import pytest

from cleanstage.checks.file import FileCheck
from cleanstage.checks.reply import ReplyCheck
from cleanstage.checks.result import Failure
from cleanstage.container.guest.inspect import FileText, FolderNames
from cleanstage.errors import CutShort
from cleanstage.messages import Message
from cleanstage.stores.changes import Change


@pytest.mark.parametrize(
    ("messages", "last"),
    [
        ([("assistant", "It is 9."), ("tool", "done"), ("assistant", " \n")], "It is 9."),
        ([("assistant", "Looking."), ("tool", "done"), ("assistant", "\nIt is 9.")], "It is 9."),
        ([("assistant", "It is 9."), ("user", "Sure?"), ("assistant", "")], ""),
    ],
)
def test_the_last_reply_is_the_last_text_of_the_last_turn(messages, last):
    transcript = [Message(role=role, content=text) for role, text in [("user", "How many?"), *messages]]
    assert ReplyCheck(reply="last", equals=last).subject(SimpleNamespace(transcript=transcript)) == last


def holds(answer, changes=(), **check):
    guest = SimpleNamespace(inspect=SimpleNamespace(file=lambda path: answer))
    context = SimpleNamespace(container=SimpleNamespace(guest=guest), changes=changes)
    return FileCheck(**check).verdict(context).passed


def test_a_folder_does_not_pass_for_a_file():
    with pytest.raises(Failure, match="got a folder"):
        holds(FolderNames(names=["sent"]), file="log.txt", contains="sent")
    for folder in ("log.txt/", "logs", "conf.d"):
        assert holds(FolderNames(names=["sent"]), file=folder, contains="sent")


def test_a_ban_does_not_hold_of_binary_data():
    archive = FileText(text="PK\3\4\0\0", cut=False)
    assert holds(archive, file="out.zip", exists=True)
    with pytest.raises(Failure, match="binary data"):
        holds(archive, file="out.zip", not_contains="password")


def test_a_field_that_the_file_had_at_the_start_is_no_typo():
    now = FileText(text='{"color": "red"}', cut=False)
    check = {"file": "app/theme.json", "extract": "$.colour", "exists": False}
    before, after = {"content": '{"colour": "red"}'}, {"content": now.text}
    renamed = Change(path="files/app/theme.json", kind="changed", before=before, after=after)
    assert holds(now, [renamed], **check)
    with pytest.raises(CutShort, match="`colour`"):
        holds(now, **check)
