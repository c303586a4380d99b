"""Programs outside the project are written against these. Add freely; remove or rename nothing."""

import inspect
import json

import typer

import cleanstage
from cleanstage.cli import build_app
from tests.support.commands import ROOT

PINNED = json.loads((ROOT / "fixtures" / "format-1" / "public.json").read_text())


def commands(group=None, prefix=""):
    group = group or typer.main.get_command(build_app())
    found = {}
    for name, command in group.commands.items():
        found[prefix + name] = [flag for option in command.params for flag in option.opts if flag[0] == "-"]
        if hasattr(command, "commands"):
            found |= commands(command, f"{name} ")
    return found


def names():
    exported = {name: getattr(cleanstage, name) for name in cleanstage.__all__}
    return {
        name: list(inspect.signature(value).parameters) if inspect.isfunction(value) else []
        for name, value in exported.items()
    }


def lost(pinned, today):
    gone = [name for name in pinned if name not in today]
    return gone + [
        f"{name}: {part}" for name in today for part in pinned.get(name, ()) if part not in today[name]
    ]


def test_no_command_or_flag_is_lost():
    assert lost(PINNED["commands"], commands()) == []


def test_no_exported_name_or_parameter_is_lost():
    assert lost(PINNED["names"], names()) == []


def test_a_loss_would_be_named():
    assert lost({"run": ["--jobs"], "show": []}, {"run": ["--agent"]}) == ["show", "run: --jobs"]
