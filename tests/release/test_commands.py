"""Users' scripts rest on the manual's commands and flags. Add to commands.json; remove nothing."""

import json
import re
from pathlib import Path

import typer

from cleanstage.cli import build_app
from tests.support.manual import manual_text

PINNED = json.loads(Path(__file__).with_name("commands.json").read_text())


def commands(group=None, prefix=""):
    group = group or typer.main.get_command(build_app())
    found = {}
    for name, command in group.commands.items():
        names = [flag for option in command.params for flag in option.opts + option.secondary_opts]
        found[prefix + name] = [flag for flag in names if flag.startswith("-")]
        if hasattr(command, "commands"):
            found |= commands(command, f"{name} ")
    return found


def lacking(wanted, found):
    gone = [name for name in wanted if name not in found]
    return gone + [
        f"{name}: {flag}" for name in found for flag in wanted.get(name, ()) if flag not in found[name]
    ]


def test_no_command_or_flag_is_lost():
    assert lacking(PINNED, commands()) == []


def test_the_pinned_flags_are_those_that_the_manual_shows():
    written = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", manual_text()))
    shown = {name: [flag for flag in flags if flag in written] for name, flags in commands().items()}
    assert lacking(shown, PINNED) == [], "Pin these in commands.json."
    assert lacking(PINNED, shown) == [], "The manual has lost these."


def test_a_loss_would_be_named():
    assert lacking({"run": ["--jobs"], "show": []}, {"run": ["--agent"]}) == ["show", "run: --jobs"]
