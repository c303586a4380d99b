"""Counting tokens before a server has: by the model's tokenizer, or by a rule of thumb."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError

Counter = Callable[[str], int]

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PIECE = re.compile(rf"[{_CJK}]|[^\W\d_{_CJK}]{{1,8}}|\d{{1,2}}|\S|\n+")
_CHINESE = re.compile(f"[{_CJK}]")


def estimate(text: str) -> int:
    return len(_PIECE.findall(text))


def fewest(text: str) -> int:
    """A floor for any tokenizer in use: none makes less than a token of a word."""
    # The slack is for proxies that report a rough count of their own.
    words, chinese = len(text.split()), len(_CHINESE.findall(text))
    return int(0.9 * max(words, chinese / 4))


@lru_cache(maxsize=8)
def counter(tokenizer: Path | None) -> Counter:
    """`tokenizer` is a tokenizer.json, or the folder that holds one."""
    if tokenizer is None:
        return estimate
    file = tokenizer / "tokenizer.json" if tokenizer.is_dir() else tokenizer
    try:
        from tokenizers import Tokenizer
    except ImportError:
        mend = "Install it with: pip install 'cleanstage[tokenizer]'"
        raise InputError("`tokenizer` needs the package tokenizers", mend=mend, file=file) from None
    try:
        loaded: Any = Tokenizer.from_file(str(file))
    except Exception as error:  # The library raises nothing narrower.
        mend = "Give the tokenizer.json that came with the model."
        raise InputError(f"cannot read it as a tokenizer: {error}", mend=mend, file=file) from None
    # Many files ask for truncation, which would cap every count at the model's own limit.
    if hasattr(loaded, "compile"):  # From tokenizers 1.0 on.
        loaded.truncation = loaded.padding = None
        loaded = loaded.compile()
    else:
        loaded.no_truncation()
        loaded.no_padding()
    return lambda text: len(loaded.encode(text, add_special_tokens=False).ids)
