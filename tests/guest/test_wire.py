import queue
import socket
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cleanstage.guest import wire


class Pair:
    """Two ends of a stream, joined directly."""

    def __init__(self):
        self.opened = queue.Queue()
        self.host = wire.Stream(lambda data: self.guest.feed(data), self.opened.put, host=True)
        self.guest = wire.Stream(lambda data: self.host.feed(data), self.opened.put, host=False)

    def channel(self, side="host"):
        ours = getattr(self, side).open("name")
        theirs = self.opened.get_nowait()
        ours.timeout = theirs.timeout = 10
        return ours, theirs


def frame(kind, number, payload=b""):
    return wire.HEADER.pack(kind, number, len(payload)) + payload


def listener():
    opened = []
    return wire.Stream(lambda data: None, opened.append, host=True), opened


@pytest.mark.parametrize("side", ["host", "guest"])
def test_either_side_opens_a_channel_and_any_text_crosses_it(side):
    ours, theirs = Pair().channel(side)
    ours.send({"text": "\0\ud800é"})
    assert (theirs.name, theirs.receive()) == ("name", {"text": "\0\ud800é"})


def test_a_channel_that_nobody_reads_blocks_its_writer_and_no_other():
    pair = Pair()
    (stuck, unread), (ours, theirs) = pair.channel(), pair.channel()
    stuck.timeout = 0.05
    with pytest.raises(TimeoutError):
        stuck.write(b"x" * (wire.WINDOW + 1))
    ours.write(b"through")
    assert theirs.read() == b"through"
    stuck.finish()
    assert sum(map(len, iter(unread.read, b""))) == wire.WINDOW


def test_more_than_a_window_arrives_whole_and_in_order():
    ours, theirs = Pair().channel()
    data = bytes(range(256)) * (wire.WINDOW // 80)
    threading.Thread(target=lambda: (ours.write(data), ours.close())).start()
    assert b"".join(iter(theirs.read, b"")) == data


def test_a_stream_that_fails_is_an_error_and_never_a_clean_end():
    pair = Pair()
    ours, _ = pair.channel()
    pair.host.fail("cut")
    for attempt in (ours.read, lambda: ours.write(b"x"), lambda: pair.host.open("more")):
        with pytest.raises(wire.WireError, match="cut"):
            attempt()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"hello from a print\n", "not a frame"),
        (wire.HEADER.pack(wire.DATA, 2, 2**31), "not a frame"),
        (frame(wire.OPEN, 1), "may not open"),
        (frame(wire.OPEN, 2) * 2, "may not open"),
        (frame(wire.OPEN, 2) + frame(wire.DATA, 2, b"x" * wire.MAX_FRAME) * 5, "window"),
        (frame(wire.OPEN, 2) + frame(wire.CREDIT, 2, b"x"), "wrong size"),
        (b"".join(frame(wire.OPEN, 2 * n) for n in range(wire.MAX_CHANNELS + 1)), "channels are open"),
    ],
    ids=range(7),
)
def test_the_other_sides_numbers_are_not_believed(data, cause):
    with pytest.raises(wire.WireError, match=cause):
        listener()[0].feed(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(wire.LENGTH.pack(2**31), "over the limit"), (wire.LENGTH.pack(9999) + b"[" * 9999, "not JSON")],
    ids=["huge", "deep"],
)
def test_a_message_that_is_huge_or_no_json_is_refused(data, cause):
    ours, theirs = Pair().channel()
    ours.write(data)
    with pytest.raises(wire.WireError, match=cause):
        theirs.receive()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.binary(min_size=1, max_size=40), max_size=8), st.integers(1, 30))
def test_where_the_bytes_are_cut_does_not_matter(pieces, size):
    data = frame(wire.OPEN, 2) + b"".join(frame(wire.DATA, 2, p) for p in pieces) + frame(wire.CLOSE, 2)
    stream, opened = listener()
    for start in range(0, len(data), size):
        stream.feed(data[start : start + size])
    assert b"".join(iter(opened[0].read, b"")) == b"".join(pieces)


def test_a_spliced_socket_still_answers_after_a_half_close():
    ours, theirs = Pair().channel()
    near, far = socket.socketpair()
    threading.Thread(target=wire.splice, args=(theirs, near)).start()
    ours.write(b"ping")
    ours.finish()
    with far:
        far.sendall(b"".join(iter(lambda: far.recv(9), b"")).upper())
    assert b"".join(iter(ours.read, b"")) == b"PING"
