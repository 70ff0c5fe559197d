"""Finding the chat models that a LangChain chain or graph is built on."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import Runnable

from consensus.adapters.models.identity import model_id, only_model

# Where bindings, sequences, maps, fallbacks, branches, graphs and their nodes keep their parts.
_HOLDERS = ("bound", "steps", "steps__", "mapper", "runnable", "fallbacks", "branches", "default", "alternatives")
_GRAPH_HOLDERS = ("nodes", "func", "afunc")
_NAMES = ("model_name", "model", "model_id", "deployment_name")
_SAMPLING = ("temperature", "top_p", "top_k", "reasoning_effort")
_URLS = ("openai_api_base", "base_url", "anthropic_api_url")
_CLIENTS = ("root_async_client", "root_client", "_async_client", "_client")


def model_of(runnable: Runnable[Any, Any]) -> str | None:
    return only_model(model_id(name, base_url) for name, base_url in _models(runnable, None, {}))


def server_of(runnable: Runnable[Any, Any]) -> str | None:
    """The base URL, if all its models have the same."""
    urls = {base_url for _, base_url in _models(runnable, None, {})}
    return urls.pop() if len(urls) == 1 else None


def clients_of(runnable: Runnable[Any, Any]) -> list[object]:
    """The providers' SDK clients."""
    models = [part for part in _all_parts(runnable, {}) if isinstance(part, BaseChatModel)]
    return [getattr(model, name) for model in models for name in _CLIENTS if hasattr(model, name)]


def prompts_of(runnable: Runnable[Any, Any]) -> list[str]:
    """The text of its templates, and of an agent's system message."""
    found: list[str] = []
    for part in _all_parts(runnable, {}):
        if isinstance(part, ChatPromptTemplate):
            found += map(_written_text, part.messages)
        elif isinstance(part, PromptTemplate):
            found.append(part.template)
        elif isinstance(part, SystemMessage):
            found.append(str(part.content))
    return sorted(found)


def _written_text(message: object) -> str:
    return str(getattr(getattr(message, "prompt", None), "template", None) or getattr(message, "content", ""))


def sampling_of(runnable: Runnable[Any, Any]) -> dict[str, Any]:
    """A binding comes before the model that it binds, and wins over it."""
    found: dict[str, Any] = {}
    for part in _all_parts(runnable, {}):
        given = vars(part) if isinstance(part, BaseChatModel) else getattr(part, "kwargs", None)
        if isinstance(given, Mapping):
            found = {name: given[name] for name in _SAMPLING if given.get(name) is not None} | found
    return found


def _all_parts(part: Any, seen: dict[int, Any]) -> Iterator[Any]:
    if id(part) in seen:
        return
    seen[id(part)] = part
    yield part
    for inner in () if isinstance(part, BaseChatModel) else _parts(part):
        yield from _all_parts(inner, seen)


def _models(
    part: Any, bound_name: str | None, seen: dict[tuple[int, str | None], Any]
) -> Iterator[tuple[str | None, str | None]]:
    if (id(part), bound_name) in seen:
        return
    seen[id(part), bound_name] = part  # While it is kept, no other part can have its id.
    if isinstance(part, BaseChatModel):
        yield bound_name or _first_text(part, _NAMES), _base_url(part)
        return
    if isinstance(bound := getattr(part, "kwargs", None), Mapping):
        bound_name = bound_name or bound.get("model")
    for inner in _parts(part):
        yield from _models(inner, bound_name, seen)


def _parts(part: Any) -> list[Any]:
    if isinstance(part, list | tuple):
        return list(part)
    if isinstance(part, Mapping):
        return list(part.values())
    if not inspect.isfunction(part):
        held = (getattr(part, name, None) for name in (*_HOLDERS, *_GRAPH_HOLDERS))
        return [inner for inner in held if inner is not None]
    with suppress(ValueError):  # It uses a variable that has no value yet.
        used = inspect.getclosurevars(part)
        values = (*used.nonlocals.values(), *used.globals.values())
        return [value for value in values if isinstance(value, Runnable | SystemMessage)]
    return []


def _base_url(model: BaseChatModel) -> str | None:
    """The clients of OpenAI and Ollama know theirs, also where it came from the environment."""
    client = getattr(model, "root_async_client", None) or getattr(getattr(model, "_client", None), "_client", None)
    return _first_text(model, _URLS) or str(getattr(client, "base_url", None) or "") or None


def _first_text(model: BaseChatModel, names: tuple[str, ...]) -> str | None:
    values = (getattr(model, name, None) for name in names)
    return next((value for value in values if isinstance(value, str)), None)
