"""A person's shell in the container."""

import contextlib
import fcntl
import os
import termios
import threading

from cleanstage.guest import wire
from cleanstage.guest.ops import trial
from cleanstage.guest.state import state
from cleanstage.guest.system import commands, processes

_terminals: list[int] = []


def attach(channel: wire.Channel, command: str | None, size: list[int] | None, term: str) -> None:
    """Joins the channel to a shell: on a terminal of `size`, or else on pipes. `exit_code` follows."""
    trial.resume()
    for store in state.stores.values():
        store.wait()
    environment = state.environment(state.agent) | {"TERM": term} | state.logins("app")
    argv = commands.shell_argv(command or "")[: None if command else 1]
    if size:
        keys, theirs = os.openpty()
        screen, fds = keys, [theirs] * 3
        _terminals[:] = [keys]
        resize(size)
    else:
        (stdin, keys), (screen, stdout) = os.pipe(), os.pipe()
        fds = [stdin, stdout, stdout]

    def shell() -> None:
        if size:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        processes.execute(argv, environment)

    child = processes.fork(state.agent, shell, fds=fds, cwd=state.workdir)
    for fd in set(fds):
        os.close(fd)

    def type_keys() -> None:
        with contextlib.suppress(OSError):
            while data := channel.read():
                processes.write_all(keys, data)
        if not size:
            os.close(keys)

    threading.Thread(target=type_keys, daemon=True).start()
    with contextlib.suppress(OSError):
        while screen in processes.readable([screen, child.exited], None) and (data := os.read(screen, 65536)):
            channel.write(data)
    code = child.wait() or 0
    state.trial["exit_code"] = code if code >= 0 else 128 - code
    channel.close()


def resize(size: list[int]) -> None:
    for terminal in _terminals:
        termios.tcsetwinsize(terminal, (size[0], size[1]))


def exit_code() -> int:
    return int(state.trial["exit_code"])
