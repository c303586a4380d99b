"""Starting, reaping and stopping processes. As PID 1 the guest reaps all, which `subprocess` can't bear."""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import os
import resource
import select
import sys
import threading
import time

from cleanstage.guest import clock, layout, wire
from cleanstage.guest.system import libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence
    from typing import Any

SIGKILL: int = signal.SIGKILL
SIGSTOP: int = signal.SIGSTOP
SIGCONT: int = signal.SIGCONT
SIGINT: int = signal.SIGINT
SIGTERM: int = signal.SIGTERM
IGNORED_BY_PYTHON: tuple[int, ...] = (signal.SIGPIPE, signal.SIGXFSZ)

# When memory runs out the kernel takes the highest first: the agent's, never the guest.
_OOM_SCORES = {"agent": b"1000", "root": b"1000", "service": b"500", "database": b"200"}
_SET_NO_NEW_PRIVS = 38

largest_file = resource.RLIM_INFINITY
"""Stops one runaway writer at once, where the watchdog would take a moment."""

_children: dict[int, Child] = {}
_forking = threading.Lock()


class Child:
    """A process that the guest started. `exited` becomes readable when it ends."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.code: int | None = None
        """The exit code, or minus the signal that ended it."""
        self._exited = os.fdopen(os.eventfd(0), "rb", buffering=0)
        self.exited = self._exited.fileno()

    def wait(self, seconds: float | None = None) -> int | None:
        readable([self.exited], seconds)
        return self.code

    def signal(self, number: int = SIGKILL) -> None:
        """Signals the process and its group."""
        send_signal(-self.pid, number)
        if self.code is None:
            send_signal(self.pid, number)


def readable(fds: Sequence[int], seconds: float | None) -> list[int]:
    poll = select.poll()
    for fd in fds:
        poll.register(fd, select.POLLIN)
    return [fd for fd, _ in poll.poll(None if seconds is None else min(max(seconds, 0), 1e6) * 1000)]


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]


def become_supervisor() -> None:
    """Call before any thread starts, so that every thread and process inherits the flag and the mask."""
    # No setuid program then gains rights. Docker has an option for this, but Ubuntu's snap refuses it.
    if libc.call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0:
        raise OSError("the kernel refused to set no-new-privileges, so no agent is run in this container")
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    # PID 1 is immune to any signal for which it has no handler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.setgroups([])
    os.umask(0o022)


def reap_forever() -> None:
    while True:
        signal.sigwait([signal.SIGCHLD])
        with _forking:
            while True:
                try:
                    pid, status = os.waitpid(-1, os.WNOHANG)
                except ChildProcessError:
                    break
                if not pid:
                    break
                if child := _children.pop(pid, None):
                    child.code = os.waitstatus_to_exitcode(status)
                    os.eventfd_write(child.exited, 1)


def fork(user: str, body: Callable[[], object], *, fds: Sequence[int | None] = (), cwd: str = "/") -> Child:
    """Runs `body` in a copy of the guest, as `user`, in a session of its own.

    `fds` become its descriptors 0, 1, 2 and so on, with None for /dev/null; it has no others. A
    process that changed its user without an exec can't be traced or read by that user's others.
    """
    with _forking:
        if pid := _fork_past_locks() if clock.is_faked() else os.fork():
            child = _children[pid] = Child(pid)
            return child
    code = 1
    try:
        _keep_only([*fds, *[None] * (3 - len(fds))])
        _become(user)
        os.chdir(cwd if os.access(cwd, os.X_OK) else "/")
        body()
        code = 0
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(code)


def _fork_past_locks() -> int:
    """libfaketime takes locks in most system calls. A child that inherits one from another thread hangs.

    So the child shows that it can make such calls, and does nothing until it is told to. One that can't
    is replaced.
    """
    timeout = 0.1
    while True:
        ready, say_ready, go, say_go = pipes = (*os.pipe(), *os.pipe())
        try:
            if not (pid := os.fork()):
                time.time()
                os.stat("/")
                os.write(say_ready, b".")
                os.read(go, 1)
                return 0
            if readable([ready], timeout):
                os.write(say_go, b".")
                return pid
        finally:
            for fd in pipes:
                os.close(fd)
        send_signal(pid, SIGKILL)
        timeout *= 2


def _keep_only(fds: list[int | None]) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    # Move them clear of their targets first, so that none overwrites another.
    above = max(null, len(fds), *(fd or 0 for fd in fds)) + 1
    for index, fd in enumerate(fds):
        os.dup2(null if fd is None else fd, above + index)
    for index in range(len(fds)):
        os.dup2(above + index, index)
    os.closerange(len(fds), max(4096, above + len(fds)))


def _become(user: str) -> None:
    os.setsid()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    score = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
    os.write(score, _OOM_SCORES[user])
    os.close(score)
    shares_workspace = user in ("agent", "service")
    os.setgroups([layout.USERS[user]])
    os.setgid(layout.USERS["agent" if shares_workspace else user])
    if shares_workspace or user == "root":
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    os.umask(0o002 if shares_workspace else 0o022)
    os.setuid(layout.USERS[user])


def spawn(
    user: str, argv: Sequence[str], env: dict[str, str], *, fds: Sequence[int | None] = (), cwd: str = "/"
) -> Child:
    """Runs a program. One that can't be started says why on its stderr, and exits 127."""
    return fork(user, lambda: execute(argv, env), fds=fds, cwd=cwd)


def execute(argv: Sequence[str], env: dict[str, str]) -> None:
    for number in IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    try:
        if "/" in argv[0]:
            os.execve(argv[0], list(argv), env)
        os.execvpe(argv[0], list(argv), env)
    except (OSError, ValueError) as error:
        say_cannot_run(2, argv, error)
        os._exit(127)


def say_cannot_run(fd: int, argv: Sequence[str], error: Exception) -> None:
    os.write(fd, f"cannot run {argv[0]}: {error}\n".encode(errors="replace"))


class Link:
    """Messages to and from a child, over two pipes."""

    def __init__(self, source: int, sink: int) -> None:
        self._files = os.fdopen(source, "rb", buffering=0), os.fdopen(sink, "wb", buffering=0)
        self.fds = source, sink

    @classmethod
    def pair(cls) -> tuple[Link, Link]:
        down, up = os.pipe(), os.pipe()
        return cls(up[0], down[1]), cls(down[0], up[1])

    def send(self, message: Any) -> None:
        write_all(self.fds[1], wire.encode(message))

    def receive(self, seconds: float | None = None) -> Any:
        """Raises `TimeoutError` after `seconds`, and `WireError` if the other side is gone."""
        deadline = None if seconds is None else time.monotonic() + seconds

        def read(size: int) -> bytes:
            if deadline is not None and not readable(self.fds[:1], deadline - time.monotonic()):
                raise TimeoutError
            return os.read(self.fds[0], size)

        return wire.decode(read)

    def close(self) -> None:
        for file in self._files:
            file.close()


def fork_linked(
    user: str, body: Callable[[Link], object], *, log: int | None = None, cwd: str = "/"
) -> tuple[Child, Link]:
    ours, theirs = Link.pair()
    try:
        return fork(user, lambda: body(Link(3, 4)), fds=(None, log, log, *theirs.fds), cwd=cwd), ours
    finally:
        theirs.close()


class Process:
    """Any live process of the container, as /proc shows it."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        with open(f"/proc/{pid}/stat", "rb") as file:
            head, _, rest = file.read().rpartition(b")")
        self._name, fields = head.partition(b"(")[2], rest.split()
        # A zombie with other threads still running is alive.
        self.dead = fields[0] == b"Z" and fields[17] == b"1"
        self.is_busy = fields[0] in (b"R", b"D")
        self.parent, self.session, self.born = int(fields[1]), int(fields[3]), int(fields[19])

    def command(self) -> str:
        """Its name alone if it is just then in an exec, or gone."""
        try:
            with open(f"/proc/{self.pid}/cmdline", "rb") as file:
                line = file.read(300).rstrip(b"\0").replace(b"\0", b" ")
        except OSError:
            line = b""
        return (line or self._name).decode(errors="backslashreplace")


def running(*users: str) -> list[Process]:
    uids = {layout.USERS[user] for user in users}
    found = []
    for name in os.listdir("/proc"):
        if name.isdigit() and name != "1":
            try:
                if os.stat(f"/proc/{name}").st_uid in uids and not (process := Process(int(name))).dead:
                    found.append(process)
            except (OSError, IndexError):
                continue
    return found


def send_signal(pid: int, number: int) -> None:
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        return


def kill(users: Collection[str], chosen: Callable[[Process], bool] = lambda _: True) -> None:
    """Kills the chosen processes, and returns when none is left."""
    while True:
        # One that keeps forking and exiting is caught only with the whole container held still.
        send_signal(-1, SIGSTOP)
        doomed = [process for process in running(*users) if chosen(process)]
        for process in doomed:
            send_signal(process.pid, SIGKILL)
        send_signal(-1, SIGCONT)
        if not doomed:
            return
        time.sleep(0.002 + len(doomed) / 5000)


def ticks() -> int:
    """Now, on the scale of `Process.born`."""
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))
