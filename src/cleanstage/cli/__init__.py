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

# By panel of the help, and in its order. Each module defines `command`: a function, or a group of them.
# A command is named after its module, less the underscore that a keyword needs.
_COMMANDS = {
    "Start": ("setup.demo", "setup.init", "setup.validate", "setup.doctor"),
    "Run": ("running.run", "running.resume", "running.replay", "running.merge", "setup.bake", "setup.ping"),
    "Test the tests": ("auditing.audit", "auditing.swap", "auditing.overlap"),
    "Read results": ("reading.show", "reading.compare", "reading.report", "reading.export", "setup.shell"),
    "More": ("suites.generate", "suites.import_", "setup.clean"),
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
    commands = {
        module.rpartition(".")[2].removesuffix("_"): (module, panel)
        for panel, modules in _COMMANDS.items()
        for module in modules
    }
    if only is not None and only in commands:
        commands = {only: commands[only]}
    for name, (module, panel) in commands.items():
        command = importlib.import_module(f"cleanstage.cli.{module}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)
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
