import socket
import threading

import pytest

from cleanstage.container.attachment import Attachment
from cleanstage.container.container import Container


def test_closing_ends_a_write_that_is_stuck_and_refuses_later_ones():
    ours, engine = socket.socketpair()
    attachment, errors = Attachment(ours), []

    def write():
        try:
            attachment.write(bytes(32 * 2**20))
        except OSError as error:
            errors.append(error)

    with engine:
        writer = threading.Thread(target=write)
        writer.start()
        engine.recv(1)
        attachment.close()
        writer.join()
    assert [isinstance(error, ConnectionError) for error in errors] == [True]
    with pytest.raises(BrokenPipeError):
        attachment.write(b"more")


def test_a_container_that_was_closed_before_it_was_attached_hangs_up():
    ours, engine = socket.socketpair()
    container = Container("image", "run", resources=None)
    container.close()
    container._attach(Attachment(ours))
    with engine:
        engine.settimeout(120)
        assert engine.recv(1) == b""
