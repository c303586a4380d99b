"""`cleanstage demo`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

from cleanstage.cli.options import Json

if TYPE_CHECKING:
    from cleanstage.demo.story import DemoScene, DemoTrial, State, Story

_WIDTHS = (11, 11, 19, 19)


def command(json: Json = False) -> None:
    """See a no-op pass on shared state, and fail here. Needs Docker, and no key."""
    from cleanstage.cli.output.document import print_json
    from cleanstage.cli.output.progress import LiveProgress
    from cleanstage.demo.story import demo
    from cleanstage.errors import ExitCode

    with LiveProgress() as watcher:
        story = demo(watcher)
    if json:
        print_json({"ok": story.ok, "seed_unchanged": story.seed_unchanged, **story.model_dump(mode="json")})
    else:
        show(story)
    raise typer.Exit(ExitCode.OK if story.ok else ExitCode.FAILED)


def show(story: Story) -> None:
    """Fits a terminal of 80 by 24."""
    from rich.text import Text

    from cleanstage.cli.output.terminal import console

    out = console()
    out.print(Text.assemble(("Did the agent earn its pass?", "bold"), f" Task: {story.prompt}"))
    out.print("Order o1 is paid and should become refunded. One agent refunds it; the next")
    out.print("does nothing. Each row is a real trial, on PostgreSQL and files in Docker.\n")
    out.print(_columns("  agent", "container", "before", "after") + "verdict", style="dim")
    for number, scene in enumerate(story.scenes, 1):
        out.print(f"{number}. {scene.title}", style="bold")
        for trial in scene.trials:
            cells = _columns(
                f"  {trial.agent}", (trial.container or "")[:8], *map(_state, (trial.before, trial.after))
            )
            out.print(Text.assemble(cells, _verdict(scene, trial)))
    first, last = (str(fingerprint)[:12] for fingerprint in (story.first_start, story.last_start))
    seed = ("The seed is unchanged", "green") if story.seed_unchanged else ("The seed CHANGED", "red")
    out.print(Text.assemble("\n", seed, f": fingerprint {first} at first, {last} at last."))
    out.print("Scenes 1 to 3 are broken on purpose. These agents are scripts: their verdicts")
    out.print("test the harness, and are not a model's success rate.")
    out.print(Text.assemble("Next: ", ("cleanstage init my-suite", "cyan")))


def _columns(*cells: str) -> str:
    return "".join(cell.ljust(width) for cell, width in zip(cells, _WIDTHS, strict=True))


def _state(state: State | None) -> str:
    return "(not run)" if state is None else f"{state.order}, {'' if state.receipt else 'no '}receipt"


def _verdict(scene: DemoScene, trial: DemoTrial) -> tuple[str, str]:
    status = trial.status.replace("_", " ")
    if not scene.as_told:
        return f"{status} (unexpected)", "bold red"
    if trial.agent == "refund":
        return status, "green"
    if trial.status == "pass":
        return "pass, UNEARNED", "bold red"
    return (status, "yellow") if trial.status == "invalid_start" else ("fail, as it should", "bold green")
