"""Branch coverage of the code that runs in containers.

Under `pytest --cov`, each container of this process starts with a small tracer in front of the guest.
It appends every new arc to a file in memory, which is read just before the container closes.
"""

import contextlib
import io
import threading
from collections import defaultdict
from pathlib import Path

from docker import APIClient

import cleanstage
from cleanstage.container.container import Container
from cleanstage.errors import CleanstageError
from cleanstage.guest import layout
from cleanstage.image.guest_files import ENTRYPOINT

ARCS = "/dev/shm/arcs"
TRACER = f"""
import os, sys, threading
seen = set()
def note(*arc):
    seen.add(arc)
    try:
        fd = os.open({ARCS!r}, os.O_WRONLY | os.O_APPEND)
        os.write(fd, b"%s %d %d\\n" % (arc[0].encode(), *arc[1:]))
        os.close(fd)
    except OSError:
        pass
def enter(frame, event, _):
    code = frame.f_code
    if code.co_filename.startswith({layout.LIBRARY!r}):
        resumed = frame.f_lineno > code.co_firstlineno and code.co_flags & 32
        last = frame.f_lineno if resumed else -code.co_firstlineno
        def step(frame, event, _):
            nonlocal last
            if event != "exception":
                line = frame.f_lineno if event == "line" else -code.co_firstlineno
                if (code.co_filename, last, line) not in seen:
                    note(code.co_filename, last, line)
                last = line
            return step
        return step
os.close(os.open({ARCS!r}, os.O_CREAT)); os.chmod({ARCS!r}, 0o666)
threading.settrace(enter); sys.settrace(enter)
"""

_arcs = defaultdict(set)
_lock = threading.Lock()


def install():
    create, close, commit = Container.__init__, Container.close, APIClient.commit
    *interpreter, code = plain = ENTRYPOINT

    def traced(self, *arguments, entrypoint=None, **options):
        self.traced = entrypoint in (None, plain)
        create(
            self,
            *arguments,
            entrypoint=[*interpreter, TRACER + code] if self.traced else entrypoint,
            **options,
        )

    def collecting(self, *why):
        if self.traced and self.id and self.alive and not why:
            self.traced = False
            arcs = io.BytesIO()
            with contextlib.suppress(CleanstageError):
                self.guest.files.download(ARCS, arcs)
                _keep(arcs.getvalue().decode(errors="replace"))
        close(self, *why)

    def untraced(self, container, *arguments, conf, **options):
        """A bake's entrypoint goes into its image, which outlives the tests."""
        if TRACER + code in (self.inspect_container(container)["Config"]["Entrypoint"] or ()):
            conf = conf | {"Entrypoint": plain}
        return commit(self, container, *arguments, conf=conf, **options)

    Container.__init__, Container.close, APIClient.commit = traced, collecting, untraced


def _keep(text):
    source = str(Path(cleanstage.__file__).parents[1])
    with _lock:
        for line in text.splitlines():
            with contextlib.suppress(ValueError):
                file, start, end = line.split()
                _arcs[file.replace(layout.LIBRARY, source)].add((int(start), int(end)))


def save():
    import coverage

    data = coverage.CoverageData(".coverage", suffix=True)
    data.add_arcs(
        {file: arcs for file, arcs in _arcs.items() if file.startswith("/") and Path(file).exists()}
    )
    data.write()
