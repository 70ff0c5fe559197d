"""Which of a seat's settings may go into a journal, and so into a report.

Only what is known to be harmless does. Free text, a number under an unknown name and a private host name may be secret.
"""

import os
import re
from collections.abc import Mapping, Sequence
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from consensus.adapters.models.routes import OPENAI_URL, plain_route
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
# The only names that are kept of them, at any depth. A number under another may be an account's.
_SAMPLING = {
    *("temperature", "top_p", "top_k", "top_a", "min_p", "typical_p", "seed", "logprobs", "top_logprobs"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty", "length_penalty"),
    *("max_tokens", "min_tokens", "max_completion_tokens", "max_output_tokens", "options", "num_ctx", "num_predict"),
    *("reasoning", "reasoning_effort", "effort", "enabled", "exclude", "verbosity", "service_tier"),
    *("think", "thinking", "type", "budget_tokens", "thinking_budget", "thinking_level", "include_thoughts"),
    *("chat_template_kwargs", "enable_thinking", "anthropic_thinking", "anthropic_effort", "google_thinking_config"),
    *("openai_reasoning_effort", "openai_text_verbosity", "openai_service_tier"),
}
_LOCAL_HOSTS = ("localhost", "host.docker.internal")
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
        if not _has_a_plain_host(url):
            return False
    except ValueError:
        return False
    if parts.query or parts.fragment or redacted(url) != url or "@" in parts.netloc:
        return False
    return all(word == model or _PATH_WORD.fullmatch(word) for word in parts.path.split("/"))


def _has_a_plain_host(url: str) -> bool:
    """A provider's own, this machine's, or a bare address. Any other name may hold a token, as a tunnel's does."""
    host = urlsplit(url.strip()).hostname or ""
    if host in (*_LOCAL_HOSTS, urlsplit(OPENAI_URL).hostname):
        return True
    if plain_route("", url).provider != "openai":  # Only another provider's own host makes it so.
        return True
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _names_a_variable(name: str) -> bool:
    """What does not may be the key itself."""
    return name in os.environ or (_VARIABLE.fullmatch(name) is not None and "_" in name)


def _holds_only_levels(value: object) -> bool:
    """Whether it has only numbers, switches and words such as "low", under the names of sampling settings."""
    if isinstance(value, dict):
        return value.keys() <= _SAMPLING and all(map(_holds_only_levels, value.values()))
    if isinstance(value, str):
        return value in _LEVELS
    return isinstance(value, int | float)
