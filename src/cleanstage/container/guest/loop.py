"""One turn of the built-in agent loop."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar

from cleanstage.container.guest.answers import Stop, ToolResult
from cleanstage.container.guest.calls import Operations, result_of, validated


class Call(Protocol):
    """What the guest needs of a `ToolCall`."""

    @property
    def name(self) -> str: ...
    @property
    def arguments(self) -> Mapping[str, object]: ...
    @property
    def malformed(self) -> str | None: ...


C = TypeVar("C", bound=Call)


class Loop(Operations):
    def turn(
        self,
        seconds: float,
        *,
        next_calls: Callable[[], Sequence[C]],
        on_result: Callable[[C, ToolResult], object],
        seconds_left: Callable[[], float],
    ) -> Stop | None:
        """Has the guest run what `next_calls` gives, until that is nothing or the guest stops the agent.

        The guest must report each call once, in order. Anything else is an `EnvironmentFailure`.
        """
        calls: Sequence[C] = ()
        answered, ended = 0, False
        with self._open("loop.turn", seconds) as channel:
            while True:
                match channel.receive():
                    case {"model": True} if not ended:
                        calls, answered = next_calls(), 0
                        ended = not calls
                        listed = [
                            {"name": call.name, "arguments": call.arguments, "malformed": call.malformed}
                            for call in calls
                        ]
                        channel.send({"calls": listed, "seconds": seconds_left()})
                    case {"call": int(index)} as result if index == answered < len(calls):
                        answered += 1
                        on_result(calls[index], validated("loop.turn", ToolResult, result))
                    case last:
                        return result_of("loop.turn", Stop | None, last)
