"""The processes in which Python checks run. What a check prints, changes or ends is then not the run's.

A process serves one folder's checks, one call at a time, and is used again while nothing that it was
started with has changed.
"""

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Any, NamedTuple

MAX_PRINTED = 32 * 1024
_MAX_IDLE = 16
_REPORT_SECONDS = 5
_START = """\
import sys
descriptor, folder, *sys.path = sys.argv[1:]
from cleanstage.checks.python.worker import serve
serve(int(descriptor), folder)
"""


class Surroundings(NamedTuple):
    folder: Path
    directory: str
    path: list[str]
    environment: dict[str, str]

    @classmethod
    def of(cls, folder: Path) -> "Surroundings":
        # With PYTHONOPTIMIZE an `assert` is compiled away, and every agent passes.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONOPTIMIZE"}
        return cls(folder, os.getcwd(), [str(entry) for entry in sys.path], environment)


class CheckProcess:
    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self._connection, theirs = Pipe()
        self._printed = b""
        self._versions: dict[str, tuple[int, ...]] = {}
        arguments = [str(theirs.fileno()), str(surroundings.folder), *surroundings.path]
        with theirs:
            # Bytecode on disk is trusted for a second after an edit, so none is written (-B).
            self._process = subprocess.Popen(
                [sys.executable, "-B", "-u", "-c", _START, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=surroundings.environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the run, and is no fault of the check
            )
        assert self._process.stdout
        self._output = self._process.stdout.fileno()
        os.set_blocking(self._output, False)
        self._sources: list[Any] = [self._connection, self._output]

    def send(self, message: object) -> None:
        # If the process has ended, `receive` says so.
        with contextlib.suppress(ConnectionError):
            self._connection.send(message)

    def receive(self, deadline: float) -> Any:
        """Raises `TimeoutError` at the deadline, and `EOFError` if the process has ended."""
        while (left := deadline - time.monotonic()) > 0:
            # A child that it forked may hold the connection open, so its end is also polled for.
            has_ended = self._process.poll() is not None
            ready = wait(self._sources, min(left, 1))
            self._read_output()
            if self._connection in ready:
                try:
                    return self._connection.recv()
                except ConnectionError:
                    raise EOFError from None
            if has_ended:
                raise EOFError
        raise TimeoutError

    def interrupt(self) -> Any:
        """Asks where it is, and gives its next message, if one comes."""
        self._process.send_signal(signal.SIGUSR1)
        with contextlib.suppress(TimeoutError, EOFError):
            return self.receive(time.monotonic() + _REPORT_SECONDS)
        return None

    def ending(self) -> str:
        """How it ended, after `EOFError`."""
        try:
            code = self._process.wait(_REPORT_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed its connection"
        return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"

    def take_printed(self) -> str:
        """The end of what it has printed since this was last called."""
        self._read_output()
        printed, self._printed = self._printed, b""
        return printed.decode(errors="backslashreplace")

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            data = os.read(self._output, 2**20)
            self._printed = (self._printed + data)[-MAX_PRINTED:]
            if not data:
                self._sources = [self._connection]

    def note_loaded(self, files: list[str]) -> None:
        for file in set(files) - self._versions.keys():
            self._versions[file] = _version(file)

    def is_current(self) -> bool:
        is_running = self._process.poll() is None
        return is_running and all(_version(file) == was for file, was in self._versions.items())

    def stop(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        with self._connection, self._process:
            pass  # closes the pipes, and waits


def _version(file: str) -> tuple[int, ...]:
    try:
        found = os.stat(file)
    except OSError:
        return ()
    return found.st_ctime_ns, found.st_size, found.st_ino


_idle: list[CheckProcess] = []
_lock = threading.Lock()


@contextlib.contextmanager
def process_for(folder: Path) -> Iterator[CheckProcess]:
    """An exception in the block ends the process, as it may be in the middle of a call."""
    surroundings = Surroundings.of(folder)
    process = _take_idle(surroundings) or CheckProcess(surroundings)
    try:
        yield process
    except BaseException:
        process.stop()
        raise
    with _lock:
        _idle.append(process)
        if len(_idle) > _MAX_IDLE:
            _idle.pop(0).stop()


def _take_idle(surroundings: Surroundings) -> CheckProcess | None:
    with _lock:
        for process in [each for each in reversed(_idle) if each.surroundings == surroundings]:
            _idle.remove(process)
            if process.is_current():
                return process
            process.stop()
    return None


@atexit.register
def _stop_idle() -> None:
    with _lock:
        while _idle:
            _idle.pop().stop()
