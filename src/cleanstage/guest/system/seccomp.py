"""Has the kernel show the guest each `rename` before it runs, by seccomp's user notification."""

from __future__ import annotations

import array
import os
import struct
import threading
from fcntl import ioctl

from cleanstage.guest.system import libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Handler = Callable[[int, str, str], int | None]
    """Takes the caller's uid and two absolute paths. Returns an errno or 0, or None to let the call run."""

# By machine: its name to seccomp, and the numbers of `seccomp`, `renameat` and `rename`. ARM has no `rename`.
# `renameat2` is left alone: the C library uses it only for flags, and its callers, such as `mv`, can copy.
_MACHINES = {"x86_64": (0xC000003E, 317, 264, 82), "aarch64": (0xC00000B7, 277, 38, 38)}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NOTIFY, _ALLOW = 0x7FC00000, 0x7FFF0000
_SET_MODE_FILTER = 1
# NEW_LISTENER, and WAIT_KILLABLE_RECV of Linux 5.19: no signal restarts a call that is being carried out.
_FLAGS = 8 | 32
_RECEIVE, _SEND, _IS_WAITING = 0xC0502100, 0xC0182101, 0x40082102
_SET_FLAGS, _WAKE_AT_ONCE = 0x40082104, 1
_REQUEST = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_CONTINUE = 1
_WORKING_FOLDER = -100 & 0xFFFFFFFF  # AT_FDCWD
_MAX_PATH = 4096


def on_folder_rename(handler: Handler) -> None:
    """Covers this thread, and all that it starts from here on. Does nothing where the kernel refuses."""
    if os.uname().machine not in _MACHINES:
        return
    machine, seccomp, renameat, rename = _MACHINES[os.uname().machine]
    installed = threading.Event()

    def serve() -> None:
        installed.wait()
        if listener >= 0:
            _serve(listener, renameat, handler)

    # It starts before the filter is there, so that the handler's own renames don't wait for the handler.
    threading.Thread(target=serve, daemon=True).start()
    # Each step is an operation, the steps to skip if it is true and if it is false, and an operand.
    steps = [
        (_LOAD, 0, 0, 4),  # the machine
        (_JUMP_IF_EQUAL, 0, 4, machine),
        (_LOAD, 0, 0, 0),  # the call's number
        (_JUMP_IF_EQUAL, 1, 0, renameat),
        (_JUMP_IF_EQUAL, 0, 1, rename),
        (_RETURN, 0, 0, _NOTIFY),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = array.array("B", b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), code.buffer_info()[0])
    listener = libc.call("syscall", seccomp, _SET_MODE_FILTER, _FLAGS, program)
    installed.set()


def _serve(listener: int, renameat: int, handler: Handler) -> None:
    """Every rename in the container waits for this thread, so it never waits for anything else.

    Until a call is received, a signal can end it with EINTR. So the thread waits in the kernel's own
    receive, not in a `poll`, and is woken on the caller's processor.
    """
    libc.call("ioctl", listener, _SET_FLAGS, _WAKE_AT_ONCE)  # before Linux 6.6 it fails, and does no harm
    while True:
        try:
            request = _REQUEST.unpack(ioctl(listener, _RECEIVE, bytes(_REQUEST.size)))
        except OSError:
            continue  # a signal took the caller out of its call
        ticket, pid, _, number, _, _, *arguments = request
        if number != renameat:
            arguments = [_WORKING_FOLDER, arguments[0], _WORKING_FOLDER, arguments[1]]
        try:
            uid, source, target = _read_call(pid, arguments)
            if os.path.isdir(source):
                call = (listener, ticket, handler, uid, source, target)
                threading.Thread(target=_handle, args=call, daemon=True).start()
                continue
        except Exception:
            pass  # the kernel knows what to say to a call that can't be read
        _respond(listener, ticket, None)


def _handle(listener: int, ticket: int, handler: Handler, uid: int, source: str, target: str) -> None:
    try:
        # If the caller has died, what was read may be of another process with its pid.
        ioctl(listener, _IS_WAITING, struct.pack("Q", ticket))
        error = handler(uid, source, target)
    except Exception:  # the caller waits for an answer, whatever went wrong
        error = None
    _respond(listener, ticket, error)


def _respond(listener: int, ticket: int, error: int | None) -> None:
    if error is None:
        response = _RESPONSE.pack(ticket, 0, 0, _CONTINUE)
    else:
        response = _RESPONSE.pack(ticket, 0, -error, 0)
    try:
        ioctl(listener, _SEND, response)
    except OSError:
        return  # the caller was killed


def _read_call(pid: int, arguments: list[int]) -> tuple[int, str, str]:
    """The caller's uid and its two paths, from the arguments of `renameat`."""
    owner = os.stat(f"/proc/{pid}")
    # Without CAP_SYS_PTRACE only its own user may look into a process. These calls affect one thread.
    libc.call("setfsgid", owner.st_gid)
    libc.call("setfsuid", owner.st_uid)
    try:
        if os.readlink(f"/proc/{pid}/root") != "/":
            raise OSError("in a chroot, its paths are not the guest's")
        return owner.st_uid, _read_path(pid, *arguments[0:2]), _read_path(pid, *arguments[2:4])
    finally:
        libc.call("setfsuid", 0)
        libc.call("setfsgid", 0)


def _read_path(pid: int, folder_fd: int, address: int) -> str:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        data = os.pread(memory.fileno(), _MAX_PATH, address)
    path = os.fsdecode(data[: data.index(b"\0")])
    if not path:
        raise FileNotFoundError  # joined to a folder, it would name that folder
    folder_fd &= 0xFFFFFFFF  # an int, in a wider register
    link = "cwd" if folder_fd == _WORKING_FOLDER else f"fd/{folder_fd}"
    return os.path.join(os.readlink(f"/proc/{pid}/{link}"), path)
