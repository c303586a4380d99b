"""Starts the agent's shell commands from a process that is the agent's user already.

A fork of the guest costs more than the shell that it becomes. A launcher is forked once, and then starts
one command after another with `posix_spawn`, which copies no memory but can't change the user. The agent
may kill or stop a launcher, and so spoils only the result of its own command.
"""

from __future__ import annotations

import _socket
import os
import struct

from cleanstage.guest import wire
from cleanstage.guest.system import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_FD = struct.Struct("i")
_MAX_FDS = 4

_idle: list[_Launcher] = []
_made: set[processes.Child] = set()


class _Launcher:
    def __init__(self, user: str) -> None:
        self.socket, theirs = _socket.socketpair()
        try:
            self.process = processes.fork(user, _serve, fds=(None, None, None, theirs.fileno()))
        finally:
            theirs.close()
        _made.difference_update([process for process in list(_made) if process.code is not None])
        _made.add(self.process)


class Launched:
    """A command under a launcher. It has what `commands.run` needs of a `processes.Child`."""

    def __init__(self, launcher: _Launcher) -> None:
        self._launcher = launcher
        self._code: int | None = None
        self.pid = 0
        """Unknown until the launcher has told it."""
        self.exited = launcher.socket.fileno()

    @property
    def code(self) -> int | None:
        while self._code is None and processes.readable([self.exited], 0):
            self._listen()
        return self._code

    def wait(self) -> int | None:
        while self._code is None:
            self._listen()
        return self._code

    def signal(self) -> None:
        self._launcher.process.signal()
        self._launcher.process.wait()

    def _listen(self) -> None:
        try:
            news = wire.decode(self._launcher.socket.recv)
        except OSError:
            # Nobody is left to tell how the command ends, so it ends with its launcher.
            if self.pid:
                processes.send_signal(-self.pid, processes.SIGKILL)
            news = {"code": -processes.SIGKILL}
        self.pid, self._code = news.get("pid", self.pid), news.get("code")
        if self._code is not None:
            _idle.append(self._launcher)


def spawn(
    user: str, argv: Sequence[str], env: dict[str, str], *, fds: Sequence[int | None], cwd: str
) -> Launched:
    """As `processes.spawn`, for a program named by its path."""
    launcher = _take() or _Launcher(user)
    passed = {target: fd for target, fd in enumerate(fds) if fd is not None}
    request = wire.encode({"argv": argv, "env": env, "cwd": cwd, "targets": list(passed)})
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, b"".join(map(_FD.pack, passed.values())))
    try:
        sent = launcher.socket.sendmsg([request], [rights])
        processes.write_all(launcher.socket.fileno(), request[sent:])
    except OSError:
        launcher.process.signal()  # the command then reads as killed
    return Launched(launcher)


def _take() -> _Launcher | None:
    while True:
        try:
            launcher = _idle.pop()
        except IndexError:
            return None
        # An idle launcher says nothing, so its socket is readable only if it has died.
        if not processes.readable([launcher.socket.fileno()], 0):
            return launcher
        launcher.socket.close()


def pids() -> set[int]:
    """The launchers, which are not the agent's own doing."""
    return {process.pid for process in list(_made) if process.code is None}


def _serve() -> None:
    guest = _socket.socket(fileno=3)
    os.set_inheritable(3, False)
    fds: list[int] = []

    def read(size: int) -> bytes:
        data, rights, _, _ = guest.recvmsg(
            size, _socket.CMSG_SPACE(_MAX_FDS * _FD.size), _socket.MSG_CMSG_CLOEXEC
        )
        fds.extend(fd for *_, packed in rights for (fd,) in _FD.iter_unpack(packed))
        return data

    while True:
        request = wire.decode(read)
        pid = _start(request, dict(zip(request["targets"], fds, strict=True)))
        while fds:
            os.close(fds.pop())
        guest.sendall(wire.encode({"pid": pid}))
        guest.sendall(wire.encode({"code": os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) if pid else 127}))


def _start(request: dict[str, Any], fds: dict[int, int]) -> int:
    """The command's pid, or 0 if it can't be started."""
    argv, cwd = request["argv"], request["cwd"]
    options: dict[str, Any] = {
        "file_actions": [(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in fds.items()],
        "setsigdef": processes.IGNORED_BY_PYTHON,
    }
    try:
        os.chdir(cwd if os.access(cwd, os.X_OK) else "/")
        try:
            return os.posix_spawn(argv[0], argv, request["env"], setsid=True, **options)
        except NotImplementedError:  # a Python that was built for a C library before glibc 2.26
            return os.posix_spawn(argv[0], argv, request["env"], setpgroup=0, **options)
    except (OSError, ValueError) as error:
        processes.say_cannot_run(fds[2], argv, error)
        return 0
