"""The steps of a reference or a script."""

from typing import Any

from pydantic import Field, model_serializer, model_validator

from cleanstage.files.fields import Frozen

_FIRST_ARGUMENTS = {"sql": "query", "shell": "command", "read_file": "path", "write_file": "path"}


class Step(Frozen):
    """Written as `TOOL: {arguments}` or `say: TEXT`."""

    tool: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    say: str | None = None

    @classmethod
    def call(cls, tool: str, /, **arguments: Any) -> "Step":
        return cls.model_validate({tool: arguments})

    @model_validator(mode="before")
    @classmethod
    def _read(cls, written: Any) -> Any:
        if isinstance(written, str):
            written = {written: {}}
        if not isinstance(written, dict) or len(written) != 1:
            raise ValueError("a step is one `TOOL: {arguments}` or one `say: TEXT`. Give each its own `-`")
        [(key, value)] = written.items()
        if key == "say":
            if isinstance(value, dict | list) or value is None:
                raise ValueError("`say` takes a text. Put it in quotes")
            return {"say": str(value)}
        if not isinstance(value, dict | None):
            raise ValueError(
                f"`{key}` takes a mapping of arguments. "
                f"Write it like {key}: {{{_FIRST_ARGUMENTS.get(key, 'name')}: …}}, and a reply as `say: TEXT`"
            )
        return {"tool": key, "arguments": value or {}}

    @model_serializer
    def _write(self) -> dict[str, Any]:
        return {self.tool: self.arguments} if self.tool else {"say": self.say}
