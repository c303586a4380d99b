"""Joins this process's terminal, or its pipes, to a shell in a container."""

import contextlib
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator

from cleanstage.container.container import Container
from cleanstage.guest import wire


def attach(container: Container, command: str | None = None) -> int:
    """Returns the shell's exit code."""
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    size = os.get_terminal_size() if interactive else None
    with (
        container.guest.terminal.attach(command, size) as channel,
        _raw(container) if interactive else contextlib.nullcontext(),
    ):
        channel.timeout = None
        threading.Thread(target=_type, args=(channel,), daemon=True).start()
        while data := channel.read():
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    return container.guest.terminal.exit_code()


def _type(channel: wire.Channel) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(sys.stdin.fileno(), 65536):
            channel.write(data)
    channel.finish()


@contextlib.contextmanager
def _raw(container: Container) -> Iterator[None]:
    def resize(*_: object) -> None:
        # On a thread, as the signal may have come in the middle of a write to the stream.
        size = os.get_terminal_size()
        threading.Thread(target=container.guest.terminal.resize, args=(size,), daemon=True).start()

    saved, handler = termios.tcgetattr(sys.stdin), signal.signal(signal.SIGWINCH, resize)
    tty.setraw(sys.stdin, termios.TCSANOW)
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, handler)
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, saved)
