"""Building pydantic-ai's models, each with only the credentials that are meant for it."""

import inspect
import os
import re
import sys
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from pydantic_ai import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from consensus.adapters.models.http_client import is_seat_calling, is_this_machine
from consensus.adapters.models.identity import model_id, only_model
from consensus.adapters.models.routes import Route, check_owner, is_default, is_provider, provider_route
from consensus.adapters.models.transport import without_ambient_headers

_NO_KEY = "unused"


def model_of(model: Model | str | None) -> str | None:
    if not isinstance(model, Model):
        return model_id(model and (model.partition(":")[2] or model))
    if model.system in ("function", "test"):  # Code stands in for a model.
        return None
    return only_model(model_id(inner.model_name, inner.base_url) for inner in inner_models(model))


def inner_models(model: Model) -> list[Model]:
    """Those that send requests: without their wrappers, and the first choice before its fallbacks."""
    if isinstance(wrapped := getattr(model, "wrapped", None), Model):
        return inner_models(wrapped)
    return [inner for choice in getattr(model, "models", ()) for inner in inner_models(choice)] or [model]


class ModelSource:
    """Where a seat's model comes from. A named one is built anew for each event loop, which owns its connections."""

    def __init__(self, model: str | Model, base_url: str | None, key: str | None) -> None:
        self._model, self._base_url, self.missing_key = model, base_url, ""
        # The key in the environment is meant for the provider's own address.
        self._key = key or (_NO_KEY if base_url else None)
        if isinstance(model, Model):
            if base_url or key:
                raise ValueError("A model object has its own provider. Give base_url and api_key to that.")
            self.sample = model
        elif not isinstance(model, str) or not is_provider(model.partition(":")[0]) or not model.partition(":")[2]:
            raise ValueError(
                f"{model!r:.100} names no provider and model. Write it like 'anthropic:claude-sonnet-4-6', pass a "
                "pydantic-ai model, or use OpenAIAgent with the server's base URL."
            )
        else:
            self.sample = self._first(model)
        self.identity = (model, base_url, key) if isinstance(model, str) else id(model)
        self.route = Route(self.sample.system, _url_of(self.sample), is_named=True)
        if isinstance(model, str):
            self.route = provider_route(model.partition(":")[0], self.route.url, is_named=bool(base_url))
            check_owner(self.route, key or "")
        inner, *fallbacks = inner_models(self.sample)
        self.inner, self.ignored_settings = inner, inner.unsupported_settings
        self.is_decision_model = not inner.profile.get("supports_text_output", True)
        client = getattr(inner, "client", None)
        found = [key, *(secret for model in (inner, *fallbacks) for secret in _keys_of(model))]
        self.secrets = tuple(dict.fromkeys(secret for secret in found if isinstance(secret, str) and secret))
        self.headers = _own_headers_only(client, self.route.url) if isinstance(model, str) else {}
        self._unused: Model | None = self.sample
        _stop_boto_retries(inner)

    def for_this_loop(self) -> Model:
        model, self._unused = self._unused, None
        return model or (self._built(self._model) if isinstance(self._model, str) else self._model)

    def _first(self, name: str) -> Model:
        """A missing key is the seat's fault when it is asked, as for `OpenAIAgent`, and not the whole council's."""
        try:
            try:
                return self._built(name)
            except UserError as error:
                variable = re.search(r"`(\w+_(?:KEY|TOKEN))`", str(error))
                if self._key or not variable:
                    raise
                self._key, self.missing_key = _NO_KEY, f"{name} needs a key. Set {variable[1]}, or give the seat's."
                return self._built(name)
        except UserError as error:
            raise ValueError(f"{name} cannot be seated: {error}") from None
        except ImportError as error:
            extra = re.search(r"pydantic-ai-slim\[[\w,-]+\]", str(error))
            cure = f"Run: pip install '{extra[0]}'" if extra else str(error)
            raise ImportError(f"{name} needs its provider's package. {cure}") from None

    def _built(self, name: str) -> Model:
        # The provider's SDK reads each response, so `OpenAIAgent`'s limits on its size do not apply.
        model = infer_model(name, self._provider)
        _stop_boto_retries(model)
        if is_this_machine(_url_of(model)):
            _bypass_proxies(model)
        return model

    def _provider(self, name: str) -> Provider[Any]:
        if self._key is None:
            return infer_provider(name)
        kind: Any = infer_provider_class(name)
        takes = inspect.signature(kind).parameters
        if self._base_url is None:
            arguments: dict[str, Any] = {"api_key": self._key}
        elif keyword := next((it for it in ("base_url", "azure_endpoint", "api_base") if it in takes), None):
            # A signature gives no secret away, but without a key the provider prefers the environment's token.
            is_signed = name == "bedrock" and self._key == _NO_KEY and "AWS_BEARER_TOKEN_BEDROCK" not in os.environ
            arguments = {"api_key": None if is_signed else self._key, keyword: self._base_url}
        else:
            from openai import AsyncOpenAI, DefaultAsyncHttpxClient

            client = DefaultAsyncHttpxClient(follow_redirects=False)  # As pydantic-ai's own clients.
            arguments = {"openai_client": AsyncOpenAI(base_url=self._base_url, api_key=self._key, http_client=client)}
        if name.startswith("gateway/") or not arguments.keys() <= takes.keys():
            raise ValueError(f"The provider {name} takes no base URL or key here. Build its model, and pass that.")
        provider: Provider[Any] = kind(**arguments)
        return provider


def _url_of(model: Model) -> str:
    return str(model.base_url or "").rstrip("/")


def _bypass_proxies(model: Model) -> None:
    """A provider's address is known only once it has built its client, and no client has a setting for this then."""
    sdk: Any = getattr(model, "client", None)
    http = getattr(model.provider, "_own_http_client", None) or getattr(sdk, "_client", None)
    if http is not None and hasattr(http, "_mounts"):
        http._mounts.clear()  # noqa: SLF001
    elif type(sdk).__module__.startswith("botocore."):
        sdk._endpoint.http_session._proxy_config._proxies = {}  # noqa: SLF001
    elif getproxies().keys() & {"http", "https", "all"} and not proxy_bypass(urlsplit(_url_of(model)).hostname or ""):
        raise ValueError(
            f"The provider {model.system} would reach this machine through a proxy. Add the seat's host to NO_PROXY."
        )


def _keys_of(model: Model) -> tuple[object, object]:
    return getattr(getattr(model, "client", None), "api_key", None), getattr(model.provider, "_api_key", None)


def _own_headers_only(client: Any, base_url: str) -> dict[str, Any]:
    maker = type(client).__module__.partition(".")[0]
    if maker not in ("openai", "anthropic") or is_default(maker, base_url):
        return {}
    headers = without_ambient_headers(maker, sys.modules[maker].omit)
    keyed = {"authorization": f"Bearer {client.api_key}"} if maker == "openai" else {"x-api-key": client.api_key}
    return {name: keyed.get(name.lower(), omit) for name, omit in headers.items()}


def _stop_boto_retries(model: Model) -> None:
    """Bedrock has no setting for this. The app's own requests through the same client are still retried."""
    if events := getattr(getattr(getattr(model, "client", None), "meta", None), "events", None):
        events.register_first("needs-retry.bedrock-runtime", _retry_verdict, unique_id="consensus")


def _retry_verdict(**_: Any) -> bool | None:
    return False if is_seat_calling.get() else None
