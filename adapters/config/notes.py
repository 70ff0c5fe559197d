"""Which of a seat's settings may go into a journal, and so into a report. Whatever could hold a secret does not."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from consensus.replies import redacted
from consensus.stored_setup import SeatNote

# A key that is in neither this set nor `_is_public` is withheld, so that a new setting is safe until it is judged.
_PUBLIC = {
    *("provider", "local", "temperature", "top_p", "max_tokens", "input_price", "output_price", "cached_price"),
    *("concurrency", "structured", "send_seed", "token_field"),
}
# The only text that is kept of `extra_body` and `settings`, whose values may be anything.
_LEVELS = {
    *("none", "minimal", "low", "medium", "high", "xhigh", "max"),
    *("auto", "default", "adaptive", "enabled", "disabled", "flex", "priority"),
}
_SETTING_NAME = re.compile(r"[a-z][a-z_]{0,40}")
_SECRET_NAME = re.compile("key|auth|token(?!s)|secret|sig|code|cookie|pass|cred|pin|user|header")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{0,60}")
# A gateway may take its key as a part of the path. Examples: "v1", "v1beta", "api"
_PATH_WORD = re.compile(
    r"v\d{1,2}(?:alpha|beta)?\d?|api|openai|anthropic|compat|compatible-mode|inference|deployments|models|engines"
    r"|chat|completions|llm|proxy|gateway|ollama|vllm|litellm|"
)


def seat_note(settings: Mapping[str, Any], lacking: Sequence[str] = ()) -> SeatNote:
    """`settings` are by their keys in a config file."""
    stated = {key: value for key, value in settings.items() if value not in ("", {})}
    public = {key: value for key, value in stated.items() if _is_public(key, value, settings.get("model"))}
    return {"settings": public, "withheld": [key for key in (*stated, *lacking) if key not in public]}


def _is_public(key: str, value: Any, model: object) -> bool:
    match key:
        case "model":
            return "://" not in value and redacted(value) == value
        case "base_url":
            return _is_plain_address(value, model)
        case "api_key_env":
            return _names_a_variable(value)
        case "header_env":
            return all(map(_names_a_variable, value.values()))
        case "extra_body" | "settings":
            return _holds_only_levels(value)
    return key in _PUBLIC


def _is_plain_address(url: str, model: object) -> bool:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return False
    if parts.query or parts.fragment or redacted(url) != url or "@" in parts.netloc:
        return False
    return all(word == model or _PATH_WORD.fullmatch(word) for word in parts.path.split("/"))


def _names_a_variable(name: str) -> bool:
    """What does not may be the key itself."""
    return name in os.environ or (_VARIABLE.fullmatch(name) is not None and "_" in name)


def _holds_only_levels(value: object) -> bool:
    """Whether it has only numbers, switches and words such as "low", under ordinary names."""
    if isinstance(value, dict):
        are_ordinary = all(_SETTING_NAME.fullmatch(name) and not _SECRET_NAME.search(name) for name in value)
        return are_ordinary and all(map(_holds_only_levels, value.values()))
    if isinstance(value, str):
        return value in _LEVELS
    return isinstance(value, int | float)
