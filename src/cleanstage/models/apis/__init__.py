"""The model APIs, one file each. They turn JSON into messages and back, and do no I/O."""

from cleanstage.models.apis.anthropic import AnthropicMessages
from cleanstage.models.apis.base import Api, ChatApi
from cleanstage.models.apis.chat import ChatCompletions
from cleanstage.models.apis.embeddings import Embeddings, TokenCount
from cleanstage.models.apis.responses import Responses

# What the built-in loop speaks to each provider.
PROVIDERS: dict[str, ChatApi] = {"openai": ChatCompletions(), "anthropic": AnthropicMessages()}

# All that a program may call, by path.
APIS: dict[str, Api] = {
    api.path: api for api in (*PROVIDERS.values(), Responses(), Embeddings(), TokenCount())
}
