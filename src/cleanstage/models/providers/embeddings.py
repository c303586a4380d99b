"""The calls that read and do not converse: embeddings, and Anthropic's count of tokens."""

from collections.abc import Collection

from cleanstage.models.faults import Garbled
from cleanstage.models.meter import Usage
from cleanstage.models.providers.base import Api, Json, count


class Embeddings(Api):
    provider = "openai"
    path = "embeddings"

    def reply(self, body: Json, taken: Collection[str] = ()) -> None:
        if not body.get("data") or not all(item["embedding"] for item in body["data"]):
            raise Garbled("a body without embeddings in `data`")

    def usage(self, body: Json) -> Usage:
        return Usage(input_tokens=count(body, "usage", "prompt_tokens"), output_tokens=0)


class TokenCount(Api):
    provider = "anthropic"
    path = "messages/count_tokens"
    is_free = True

    def reply(self, body: Json, taken: Collection[str] = ()) -> None:
        if count(body, "input_tokens") is None:
            raise Garbled("a body without `input_tokens`")

    def usage(self, body: Json) -> Usage:
        return Usage(input_tokens=0, output_tokens=0)
