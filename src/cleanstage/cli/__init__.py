"""The command line. Each command is a thin file, which imports its work only when it runs."""

import gc
import importlib
import os
import signal
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from cleanstage.cli.output.terminal import guard_streams
from cleanstage.errors import CleanstageError, ExitCode
from cleanstage.version import __version__

# By panel of the help. The file `cli/NAME.py` defines `command`: a function, or a group of them.
COMMANDS = {
    "Start": ("demo", "init", "validate", "doctor"),
    "Run": ("run", "resume", "replay", "merge", "bake", "ping"),
    "Test the tests": ("audit", "swap", "overlap"),
    "Read results": ("show", "compare", "report", "export", "shell"),
    "More": ("generate", "import", "clean"),
}
_MODULES = {
    "init": "setup.init",
    "demo": "setup.demo",
    "doctor": "setup.doctor",
    "clean": "setup.clean",
    "bake": "setup.bake",
    "validate": "setup.validate",
    "ping": "setup.ping",
    "shell": "setup.shell",
    "run": "running.run",
    "resume": "running.resume",
    "replay": "running.replay",
    "merge": "running.merge",
    "show": "reading.show",
    "compare": "reading.compare",
    "report": "reading.report",
    "export": "reading.export",
    "audit": "auditing.audit",
    "swap": "auditing.swap",
    "overlap": "auditing.overlap",
    "generate": "suites.generate",
    "import": "suites.import_",
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cleanstage {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Evaluate tool-using agents in a fresh, seeded container for every trial."""


class _Root(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _mark_flags(self, ctx)
        return super().parse_args(ctx, args)


def _mark_flags(command: Any, context: Any) -> None:
    """A flag takes no value, but without a metavar newer Typers show `<bool>` beside it."""
    for parameter in command.get_params(context):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _mark_flags(inner, context)


def build_app(only: str | None = None) -> typer.Typer:
    """`only` spares a command the building of all the others. A name that is no command's has no effect."""
    app = typer.Typer(
        cls=_Root,
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in [only] if only in panels else panels:
        command = importlib.import_module(f"cleanstage.cli.{_MODULES[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panels[name])
        else:
            app.command(name, rich_help_panel=panels[name])(command)
    return app


def main() -> None:
    # At the default, collections during the imports are a sixth of a command's start.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    guard_streams()
    try:
        build_app(only=sys.argv[1] if sys.argv[1:] else None)(prog_name="cleanstage")
    except CleanstageError as error:
        _fail(error)
    except OSError as error:
        mend = "Check the path, its permissions and the free space." if error.filename else None
        _fail(CleanstageError(error.strerror or str(error), file=error.filename, mend=mend))
    except MemoryError:
        _fail(CleanstageError("this machine ran out of memory", mend="Give it more, or use smaller inputs."))
    except Exception as error:
        # Python's own exit code, 1, would pass for a failed gate.
        import traceback

        traceback.print_exc()
        cause = f"a bug in cleanstage: {type(error).__name__}: {error}"
        _fail(CleanstageError(cause, mend="Report it, with the traceback that was printed."))
    except KeyboardInterrupt:
        _tell_programs(CleanstageError("interrupted"))
        sys.exit(ExitCode.INTERRUPTED)
    except SystemExit as leaving:
        # Typer ends a bad command line and an interrupt itself. Its reason is the exit's context.
        if leaving.code == ExitCode.INTERRUPTED:
            _tell_programs(CleanstageError("interrupted"))
        elif reason := getattr(leaving.__context__, "format_message", None):
            _tell_programs(CleanstageError(reason(), mend="See --help."))
        raise
    finally:
        # Spares the exit its collections of all that was imported.
        gc.freeze()


def _fail(error: CleanstageError) -> NoReturn:
    from cleanstage.report.text import visible

    try:
        print(f"Error: {visible(str(error))}", file=sys.stderr, flush=True)
        _tell_programs(error)
        sys.stdout.flush()
    except OSError:
        # The output goes to a full disk. Python's own last flush would replace the exit code.
        os._exit(error.exit_code)
    sys.exit(error.exit_code)


def _tell_programs(error: CleanstageError) -> None:
    if "--json" in sys.argv:
        from cleanstage.cli.output.document import print_error

        print_error(error)
