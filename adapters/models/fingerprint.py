"""A model seat's part of a council's fingerprint."""

import re
from collections.abc import Mapping
from typing import Any

from consensus.adapters.models.identity import model_id
from consensus.fingerprint import digest

_SHOWN = ("temperature", "top_p")
# A reply that is cut is no ballot, so its cap shapes none. A cap inside another setting, as on thinking, does.
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_ABOUT_THE_CONNECTION = re.compile(
    r"(key|token|secret|password|credentials?|auth|authorization|cookie|headers|query|timeout)$", re.I
)


def model_fingerprint(name: str, base_url: str | None, system: object, settings: Mapping[str, Any]) -> dict[str, str]:
    stated = seat_fingerprint(model_id(name, base_url) or name, system, settings)
    source = name.replace("\\", "/").rstrip("/").rpartition("/")[0]
    if source and "://" not in source:  # Two publishers may give two models one name.
        stated["source"] = digest(source.lower())
    return stated


def seat_fingerprint(model: str | None, system: object, settings: Mapping[str, Any]) -> dict[str, str]:
    """`system` is any JSON data that holds the seat's own instructions."""
    others = _shaping({name: value for name, value in settings.items() if name not in _CAPS})
    sampling = [f"{name} {others.pop(name):g}" for name in _SHOWN if isinstance(others.get(name), int | float)]
    if others:
        sampling.append(f"other settings {digest(others)}")
    stated = {"system prompt": digest(system) if system else "", "sampling": ", ".join(sampling)}
    return stated if model is None else {"model": model, **stated}


def _shaping(settings: Mapping[Any, Any]) -> dict[str, Any]:
    kept = {}
    for name, value in settings.items():
        inner = _shaping(value) if isinstance(value, Mapping) else value
        if inner is not None and inner != {} and not _ABOUT_THE_CONNECTION.search(str(name)):
            kept[str(name)] = inner
    return kept
