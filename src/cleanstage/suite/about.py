"""Facts about a model that no API tells. They go into the manifest, and change no request."""

from pydantic import PositiveInt

from cleanstage.files.fields import Frozen, Text


class About(Frozen):
    served_model: Text | None = None
    model_revision: Text | None = None
    tokenizer_revision: Text | None = None
    chat_template: Text | None = None
    context_limit: PositiveInt | None = None
    engine: Text | None = None
    hardware: Text | None = None
    dtype: Text | None = None
    quantisation: Text | None = None
    server_cache: Text | None = None
    """Whether the server's prompt cache was warm, cold or off."""
