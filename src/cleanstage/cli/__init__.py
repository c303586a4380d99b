"""The command line. Each command is a thin file, which imports its work only when it runs."""

import gc
import importlib
import signal
import sys
from typing import Annotated

import typer

from cleanstage import __version__
from cleanstage.errors import CleanstageError, ExitCode

# By panel of the help. The file `cli/NAME.py` defines `command`: a function, or a group of them.
COMMANDS = {
    "Start": ("demo", "init", "validate", "doctor"),
    "Run": ("run", "resume", "replay", "merge", "bake", "ping"),
    "Test the tests": ("audit", "swap", "overlap"),
    "Read results": ("show", "compare", "report", "export", "shell"),
    "More": ("generate", "import", "clean"),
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


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, names in COMMANDS.items():
        for name in names:
            module = f"cleanstage.cli.{name}{'_' if name == 'import' else ''}"
            command = importlib.import_module(module).command
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=panel)
            else:
                app.command(name, rich_help_panel=panel)(command)
    return app


def main() -> None:
    # At the default, collections during the imports are a sixth of a command's start.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        build_app()(prog_name="cleanstage")
    except CleanstageError as error:
        _fail(error)
    except OSError as error:
        _fail(CleanstageError(error.strerror or str(error), file=error.filename))
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)


def _fail(error: CleanstageError) -> None:
    from cleanstage.report.text import visible

    print(f"Error: {visible(str(error))}", file=sys.stderr)
    sys.exit(error.exit_code)
