"""Faults in the container that somebody can act on."""


class ToolError(Exception):
    """Raised by a tool: the agent gets the text as an error result, and goes on."""


class GuestError(Exception):
    """Tells the host why an operation failed. `bad_input` blames the suite rather than the environment."""

    def __init__(
        self,
        cause: str,
        *,
        mend: str | None = None,
        bad_input: bool = False,
        file: str | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.facts = {"cause": cause, "mend": mend, "bad_input": bad_input, "file": file, "line": line}
