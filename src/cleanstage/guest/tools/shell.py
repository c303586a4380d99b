from __future__ import annotations

from cleanstage.guest.state import state
from cleanstage.guest.system import commands, launcher
from cleanstage.guest.system.watchdog import watchdog
from cleanstage.guest.tools.dispatch import Failed, agent_environment


def shell(command: str) -> dict[str, object]:
    """Runs a shell command in the working folder, and returns its exit code and output.

    Each call starts a new shell.

    Args:
        command: The command line.
    """
    seconds = state.call_seconds()
    done = commands.run(
        state.agent, command, agent_environment(), seconds=seconds, cwd=state.workdir, spawn=launcher.spawn
    )
    watchdog.note_exit(done.exit_code)
    if done.timed_out:
        note = f"timed out after {seconds:.0f} seconds, and was killed"
        return Failed(exit_code=None, output=done.output, timed_out=True, error=note)
    return (Failed if done.exit_code else dict)(exit_code=done.exit_code, output=done.output)


TOOLS = (shell,)
