"""A tool's JSON Schema, from its signature and its docstring. Read at the bake, never in a trial."""

import inspect
import re
import types
import typing
from collections import abc
from typing import Any

from cleanstage.guest.tools.custom.api import stores_parameter

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_SECTION = re.compile(r"^(Args|Arguments|Parameters|Returns|Raises):\s*$", re.MULTILINE)


def describe(function: abc.Callable[..., Any]) -> dict[str, Any]:
    """Raises `TypeError`, which says how to mend the signature."""
    summary, notes = _read_docstring(inspect.getdoc(function) or "")
    try:
        hints = typing.get_type_hints(function, include_extras=True)
    except NameError as error:
        raise TypeError(f"an annotation can't be read: {error}") from None
    properties, required = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        if name == stores_parameter(function):
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"`{parameter}` can't be given by name. Name each parameter")
        if name not in hints:
            raise TypeError(f"`{name}` has no type. Annotate it, as in `{name}: str`")
        properties[name] = _schema(hints[name]) | ({"description": notes[name]} if name in notes else {})
        if parameter.default is parameter.empty:
            required.append(name)
    return {"name": function.__name__, "description": summary, "parameters": _object(properties, required)}


def _object(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _schema(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in (Any, object):
        return {}
    if origin is typing.Annotated:
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        return _schema(arguments[0]) | ({"description": notes[0]} if notes else {})
    if origin in (typing.Required, typing.NotRequired):
        return _schema(arguments[0])
    if origin is typing.Literal:
        kinds = {_SCALARS.get(type(choice)) for choice in arguments}
        return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": list(arguments)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema(option) for option in arguments]}
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin in (list, abc.Sequence):
        return {"type": "array", "items": _schema(arguments[0]) if arguments else {}}
    if typing.is_typeddict(hint):
        fields = typing.get_type_hints(hint, include_extras=True)
        required = [name for name in fields if name in hint.__required_keys__]
        return _object({name: _schema(field) for name, field in fields.items()}, required)
    if origin in (dict, abc.Mapping):
        return {"type": "object"}
    raise TypeError(
        f"JSON has no {getattr(hint, '__name__', hint)}. Use str, int, float, bool, list, dict,"
        " a Literal, a TypedDict or a union of them"
    )


def _read_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """Its text, and what an `Args:` section or `:param` lines say of each parameter."""
    summary, *rest = _SECTION.split(docstring)
    notes = dict(re.findall(r"^:param (\w+): *(.*)$", summary, re.MULTILINE))
    summary = re.sub(r"^:param .*\n?", "", summary, flags=re.MULTILINE).strip()
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        if title in ("Returns", "Raises"):
            summary += f"\n\n{title}: {' '.join(body.split())}"
            continue
        entries = re.split(r"^(\w+)(?: \(.*?\))?:", inspect.cleandoc(f"\n{body}"), flags=re.MULTILINE)[1:]
        notes |= {
            name: " ".join(text.split()) for name, text in zip(entries[::2], entries[1::2], strict=True)
        }
    return summary, notes
