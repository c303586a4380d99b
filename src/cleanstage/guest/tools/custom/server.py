"""The tool server: a process that imports the suite's tool files and runs their functions, as `service`."""

from __future__ import annotations

import json
import os
import sys

from cleanstage.guest import layout, wire
from cleanstage.guest.errors import ToolError
from cleanstage.guest.system.processes import Link
from cleanstage.guest.tools.custom import api

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def main() -> None:
    link = Link(3, 4)
    opening = link.receive()
    os.environ.clear()
    os.environ.update(opening["environment"])
    _open_search_path()
    try:
        tools = _load(opening["files"])
        link.send({"result": _describe(tools) if opening["describe"] else None})
    except _Unloadable as error:
        link.send({"unloadable": error.args[0]})
        return

    def ask(tool: str, arguments: dict[str, Any]) -> Any:
        link.send({"builtin": tool, "arguments": _plain(arguments)})
        answer = link.receive()
        if "error" in answer:
            raise ToolError(answer["error"])
        return answer["result"]

    stores = api.Stores(ask)
    while True:
        try:
            request = link.receive()
        except wire.WireError:
            return
        link.send(_call(tools[request["name"]], request["arguments"], stores))


class _Unloadable(Exception):
    pass


def _open_search_path() -> None:
    """The guest runs without site packages, but the suite's code may need the world's."""
    import site

    for folder in filter(None, os.environ.get("PYTHONPATH", "").split(":")):
        site.addsitedir(folder)
    site.addsitepackages(set())
    sys.dont_write_bytecode = True


def _load(files: list[str]) -> dict[str, Callable[..., Any]]:
    for file in files:
        path = f"{layout.TOOLS}/{file}"
        name = os.path.basename(file).removesuffix(".py")
        if getattr(sys.modules.get(name), "__file__", None) == path:
            continue  # an earlier tool file imported it
        module = type(sys)(name if name not in sys.modules else f"{name}_{len(sys.modules)}")
        module.__file__ = path
        sys.modules[module.__name__] = module
        sys.path.insert(0, os.path.dirname(path))
        try:
            with open(path, "rb") as source:
                exec(compile(source.read(), path, "exec"), module.__dict__)
        except (Exception, SystemExit) as error:
            mend = (
                "List its package under `world.pip`."
                if isinstance(error, ImportError)
                else "Correct the file."
            )
            raise _Unloadable({**_place(error, path), "cause": _named(error), "mend": mend}) from None
    tools: dict[str, Callable[..., Any]] = {}
    for function in api.marked:
        if tools.setdefault(function.__name__, function) is not function:
            raise _unfit(function, "another tool has this name. Rename one of them")
    return tools


def _describe(tools: dict[str, Callable[..., Any]]) -> list[dict[str, Any]]:
    from cleanstage.guest.tools import schemas

    described = []
    for function in tools.values():
        try:
            described.append(schemas.describe(function))
        except TypeError as error:
            raise _unfit(function, str(error)) from None
    return described


def _unfit(function: Callable[..., Any], why: str) -> _Unloadable:
    cause, _, mend = why.partition(". ")
    code = function.__code__
    place = {"file": code.co_filename, "line": code.co_firstlineno}
    return _Unloadable({**place, "cause": f"tool {function.__name__}: {cause}", "mend": mend and f"{mend}."})


def _place(error: BaseException, file: str) -> dict[str, Any]:
    """The last line of the suite's own code on the way to the error."""
    if isinstance(error, SyntaxError) and (error.filename or "").startswith(layout.TOOLS):
        return {"file": error.filename, "line": error.lineno}
    place: dict[str, Any] = {"file": file}
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename.startswith(layout.TOOLS):
            place = {"file": trace.tb_frame.f_code.co_filename, "line": trace.tb_lineno}
        trace = trace.tb_next
    return place


def _named(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _call(function: Callable[..., Any], arguments: dict[str, Any], stores: api.Stores) -> dict[str, Any]:
    if name := api.stores_parameter(function):
        arguments[name] = stores
    try:
        result = function(**arguments)
        if hasattr(result, "__await__"):
            import asyncio

            result = asyncio.run(result)
        result = _plain(result)
        stores._end_call(commit=True)
        return {"result": result}
    except (Exception, SystemExit) as error:
        stores._end_call(commit=False)
        if isinstance(error, ToolError):
            return {"error": str(error)}
        sys.excepthook(type(error), error, error.__traceback__)
        return {"error": _named(error)}
    finally:
        sys.stdout.flush()


def _plain(value: Any) -> Any:
    def other(item: Any) -> Any:
        if hasattr(item, "model_dump"):
            return item.model_dump()
        if hasattr(item, "__dataclass_fields__"):
            return {name: getattr(item, name) for name in item.__dataclass_fields__}
        return sorted(item, key=str) if isinstance(item, set | frozenset) else str(item)

    return json.loads(json.dumps(value, default=other))
