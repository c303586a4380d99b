"""How much of a dialogue the built-in loop sends to its model."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cleanstage.files.fields import Frozen

_READS = {
    "full": set(),
    "window": {"turns"},
    "summary": {"turns", "instructions"},
    "priority": {"turns", "tokens"},
}


class ContextPolicy(Frozen):
    policy: Literal["full", "window", "summary", "priority"] = "full"
    turns: Annotated[int, Field(ge=1, strict=True)] = 6
    """The most turns that are sent word for word, the current one included."""
    tokens: Annotated[int, Field(ge=1, strict=True)] = 200
    """What `priority` may keep of older turns."""
    instructions: str | None = None
    """What `summary` asks of the model, in place of the built-in request."""

    @model_validator(mode="after")
    def _is_read(self) -> Self:
        for key in sorted({"turns", "tokens", "instructions"} - _READS[self.policy]):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"the policy `{self.policy}` does not read `{key}`. Remove it")
        return self


def _named(written: Any) -> Any:
    return {"policy": written} if isinstance(written, str) else written


Context = Annotated[ContextPolicy, BeforeValidator(_named, json_schema_input_type=str | ContextPolicy)]


class ServerHistory(Frozen):
    """An endpoint that keeps the history itself. It gets a conversation id, and only the new messages."""

    field: Annotated[str, Field(min_length=1)] | None = None
    """The key of the request's body that carries the id."""
    header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.field is None and self.header is None:
            raise ValueError("say where the id goes: `field: conversation_id` or `header: X-Conversation-Id`")
        return self
