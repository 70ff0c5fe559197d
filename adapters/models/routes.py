"""The one place that decides which server a seat's name means, and which key may go there."""

import os
import re
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from itertools import combinations
from typing import NamedTuple
from urllib.parse import urlsplit

OPENAI_URL = "https://api.openai.com/v1"
SHORTEST_SECRET = 8  # A shorter key is a placeholder such as "none", and an ordinary word of many replies.

# Each provider's own host, and the variables that hold its key.
_PROVIDERS = {
    "anthropic": ("api.anthropic.com", "ANTHROPIC_API_KEY"),
    "cerebras": ("api.cerebras.ai", "CEREBRAS_API_KEY"),
    "cohere": ("api.cohere.com", "CO_API_KEY"),
    "deepseek": ("api.deepseek.com", "DEEPSEEK_API_KEY"),
    "fireworks": ("api.fireworks.ai", "FIREWORKS_API_KEY"),
    "google": ("generativelanguage.googleapis.com", "GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "groq": ("api.groq.com", "GROQ_API_KEY"),
    "mistral": ("api.mistral.ai", "MISTRAL_API_KEY"),
    "openai": ("api.openai.com", "OPENAI_API_KEY"),
    "openrouter": ("openrouter.ai", "OPENROUTER_API_KEY"),
    "together": ("api.together.xyz", "TOGETHER_API_KEY"),
    "xai": ("api.x.ai", "XAI_API_KEY"),
}
_OWNERS = {host: provider for provider, (host, *_) in _PROVIDERS.items()}
_CLOUDS = ("azure", "bedrock", "gemini")
_OLLAMA_TAG = re.compile(r"(?:latest|instruct|text|v\d[\d.]*|(?:\d+x)?\d[\d.]*[bm])(?:-.*)?", re.I)
_SECRET_NAME = re.compile("key|auth|token|secret|sig|code|cookie|pass|cred", re.I)


class Route(NamedTuple):
    """Where a seat's requests go. It holds no key."""

    provider: str
    url: str
    is_named: bool  # The seat itself gave the URL.

    @property
    def server(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2].lower()


def names_a_provider(model: str, base_url: str | None) -> bool:
    """Whether a name is "provider:name". Ollama's have a colon too, so a server that is named gets the whole name."""
    if base_url or os.environ.get("OPENAI_BASE_URL") or not _has_prefix(model):
        return False
    # Without the package, the seat gives the install command.
    return find_spec("pydantic_ai") is None or is_provider(model.partition(":")[0])


def plain_route(model: str, base_url: str | None) -> Route:
    """Of a seat on a chat-completions server."""
    if base_url is not None:
        return _route("openai", checked_url(base_url), is_named=True)
    route = _route("openai", checked_url(default_url("openai")), is_named=False)
    if route.url == OPENAI_URL and _has_prefix(model):
        raise ValueError(
            f"OpenAI has no model {model!r:.100}, and the seat names no other server. Give its base URL "
            "(--base-url), or name a provider, as in anthropic:claude-sonnet-4-6 (with ModelAgent in Python)."
        )
    if _may_name_a_provider(model):
        raise ValueError(
            f"{model!r:.100} is ambiguous: it names a provider, but OPENAI_BASE_URL would send it to {route.server}. "
            'To reach the provider, unset OPENAI_BASE_URL, give the seat provider = "NAME" in a config file, or use '
            "ModelAgent. To send the whole name to that server, give it as the seat's base URL (--base-url)."
        )
    return route


def provider_route(prefix: str, url: str, *, is_named: bool) -> Route:
    """Of a seat in a provider's own API. `url` is where its client points."""
    provider = _family(prefix)
    if provider != "openai" and url == OPENAI_URL and not is_named:  # The SDK's default, for want of any other.
        raise ValueError(f"The provider {prefix} has no server of its own. Give the seat its base URL.")
    return _route(provider, url, is_named=is_named)


def key_for(route: Route, given: str | None) -> str | None:
    """The key of a seat on a chat-completions server. The one in the environment is for the default server only."""
    if key := checked_key(given):
        check_owner(route, key)
        return key
    return checked_key(os.environ.get("OPENAI_API_KEY")) if is_default("openai", route.url) else None


def check_owner(route: Route, key: str) -> None:
    """A key that the environment holds for one provider does not go to another by default."""
    if route.is_named or route.server not in _OWNERS or len(key) < SHORTEST_SECRET:
        return
    holders = {
        provider: variable
        for provider, (_, *variables) in _PROVIDERS.items()
        for variable in variables
        if os.environ.get(variable, "").strip() == key
    }
    if "openai" in holders and is_default("openai", route.url):  # OPENAI_BASE_URL says whose key that is.
        return
    if holders and route.provider not in holders:
        provider, variable = next(iter(holders.items()))
        raise ValueError(
            f"The key in {variable} would go to {route.server}. A key goes to one provider. "
            f"Write the model as {provider}:NAME, or give the seat its own key or its base URL."
        )


def check_sharing(uses: Iterable[tuple[str, Route]]) -> None:
    """Each use is the name of a variable that holds a secret, and the route of a seat that sends it."""
    routes: dict[str, dict[Route, None]] = {}
    for variable, route in uses:
        routes.setdefault(variable, {})[route] = None
    for variable, shared in routes.items():
        for one, other in combinations(shared, 2):
            if not _may_share(one, other):
                raise ValueError(
                    f"The key in {variable} would go both to {one.provider} ({one.server}) and to {other.provider} "
                    f"({other.server}). A key goes to one provider. Name a variable for each seat (--api-key-env once "
                    "for each model, '' for none), or none, so that each provider reads its own."
                )


def default_url(maker: str) -> str:
    """Where the SDK of `maker`, which is "openai" or "anthropic", goes when it is given no URL."""
    home = OPENAI_URL if maker == "openai" else f"https://{_PROVIDERS[maker][0]}"
    return _trimmed(os.environ.get(f"{maker.upper()}_BASE_URL") or home)


def is_default(maker: str, url: str) -> bool:
    """Only that server gets the keys and headers that the environment holds for the SDK."""
    return url == default_url(maker)


def secrets_among(*tables: Mapping[str, object]) -> list[str]:
    """The values of headers or query parameters that are named like credentials."""
    values = (str(value) for table in tables for name, value in table.items() if _SECRET_NAME.search(name))
    return [re.sub(r"(?i)^(?:bearer|basic|token) ", "", value) for value in values if value]


def checked_key(key: str | None) -> str | None:
    key = (key or "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise ValueError("A seat's settings are wrong: api_key has a space or a non-ASCII character.")
    return key or None


def checked_url(url: str) -> str:
    """No message shows the URL, since one that is malformed may hold a key."""
    parts = urlsplit(url.strip())
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError(
            "A base URL must hold no password or query. Pass a key as the seat's API key, and a query as extra_query."
        )
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("A seat's base URL is no web address. Write it like http://127.0.0.1:11434/v1.")
    return _trimmed(url)


def _trimmed(url: str) -> str:
    return url.strip().rstrip("/").removesuffix("/chat/completions")


def _route(provider: str, url: str, *, is_named: bool) -> Route:
    """A provider's host is that provider's, whichever API is spoken to it."""
    return Route(_OWNERS.get(urlsplit(url).hostname or "", provider), url, is_named)


def _may_share(one: Route, other: Route) -> bool:
    is_one_provider, is_one_server = one.provider == other.provider, one.server == other.server
    if one.is_named and other.is_named:  # Replicas of one server, or one gateway's several APIs.
        has_replicas = one.server not in _OWNERS and other.server not in _OWNERS
        return is_one_server or (is_one_provider and has_replicas)
    return is_one_provider and is_one_server


def _has_prefix(model: str) -> bool:
    return ":" in model and not model.startswith("ft:")  # OpenAI's fine-tuned models are its only ones with a colon.


def _family(prefix: str) -> str:
    """`openai-chat` is `openai`, and `gateway/anthropic` is `gateway`."""
    return re.split("[-/]", prefix)[0]


def _may_name_a_provider(model: str) -> bool:
    prefix, _, name = model.strip().lower().partition(":")
    if not name or _OLLAMA_TAG.fullmatch(name):  # No provider has a model called "7b".
        return False
    if prefix in (*_PROVIDERS, *_CLOUDS):
        return True
    return find_spec("pydantic_ai") is not None and is_provider(prefix)


def is_provider(prefix: str) -> bool:
    """Whether pydantic-ai knows it."""
    from pydantic_ai.providers import infer_provider_class

    try:
        infer_provider_class(prefix)
    except ValueError:
        return False
    except ImportError:
        pass
    return True
