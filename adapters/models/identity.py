"""Which model a seat uses, in a form that may be stored and printed."""

import re
from collections.abc import Iterable
from hashlib import sha256
from urllib.parse import urlsplit

# What people write where the server has only one model, or call the folder of a model that they trained.
_PLAIN_WORD = r"(?:default|local|models?|llm|chat|my|any|none|unused|dummy|test|tgi|final|best|merged|output|ggml|gguf)"
_PLACEHOLDER = re.compile(rf"(?:{_PLAIN_WORD}[-_. ]?)+|checkpoint-\d+|.")
# These choose a model for each request. The first is OpenRouter's, and the second is Azure's.
_ROUTERS = ("auto", "model-router")


def model_id(name: object, base_url: object = None) -> str | None:
    """The name without its case, publisher or folder, since hosts differ in those: `openai/GPT-4o` is `gpt-4o`.

    A placeholder means one model only in one place, so it gets a hash of that place.
    """
    if not isinstance(name, str):
        return None
    if "://" in name:
        name, base_url = "model", name
    folder, _, last = name.strip().replace("\\", "/").rstrip("/").rpartition("/")
    short = last.lower().removesuffix(":latest")
    if not short or short in _ROUTERS:
        return None
    if not _PLACEHOLDER.fullmatch(short):
        return short
    url = urlsplit(str(base_url or ""))
    place = (url.netloc.rpartition("@")[2], url.path.rstrip("/"), folder)
    if not any(place):
        return None
    return f"{short}@{sha256(ascii(place).encode()).hexdigest()[:6]}"


def only_model(ids: Iterable[str | None]) -> str | None:
    """Of a seat that is built from several parts."""
    found = set(ids)
    return found.pop() if len(found) == 1 else None
