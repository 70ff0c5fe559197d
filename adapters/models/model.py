"""A seat on any provider that pydantic-ai knows (extra `pydantic-ai`)."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from consensus.adapters.models import cache_marks, wire
from consensus.adapters.models.endpoint import Endpoint
from consensus.adapters.models.fingerprint import model_fingerprint
from consensus.adapters.models.history import Body
from consensus.adapters.models.options import SCHEMA, is_optional
from consensus.adapters.models.routes import checked_key, checked_url, secrets_among
from consensus.adapters.models.seat_settings import require
from consensus.adapters.models.served import ServedAgent
from consensus.adapters.models.strict import StrictForm, strict_form
from consensus.adapters.models.token_cap import DEFAULT_MAX_TOKENS
from consensus.agent import AgentError, Request
from consensus.errors import require_extra

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_SMALL_REPLY_CHARS = 50_000
_CACHE_SETTING = re.compile(r"(?:[a-z]+_)?cache\w*")  # cache, anthropic_cache_messages


class ModelAgent(ServedAgent):
    """`model` is "provider:name", or a pydantic-ai `Model`. docs/reference/models.md explains each setting."""

    def __init__(
        self,
        model: str | Model,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        system: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        input_price: float | None = None,
        output_price: float | None = None,
        cached_price: float | None = None,
        concurrency: int = 64,
        structured: Literal["json_schema", "off"] = "json_schema",
        send_seed: bool = True,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        require_extra("pydantic-ai", "pydantic_ai")
        from consensus.adapters.models.providers import ModelSource, model_of

        require(structured in ("json_schema", "off"), "structured must be 'json_schema' or 'off' for this provider")
        key, url = checked_key(api_key), base_url and checked_url(base_url)
        self._source = source = ModelSource(model, url, key)
        own = {**(source.sample.settings or {}), **(settings or {})}
        own_cap = own.pop("max_tokens", max_tokens)
        super().__init__(
            source.sample.model_name,
            source.route,
            system=system,
            temperature=temperature,
            top_p=top_p,
            max_tokens=own_cap if max_tokens is DEFAULT_MAX_TOKENS else max_tokens,
            prices=(input_price, output_price, cached_price),
            concurrency=concurrency,
            structured="json_schema" if source.is_decision_model else structured,
            send_seed=send_seed,
        )
        self._needs_schema = source.is_decision_model
        if source.inner.profile.get("supports_cache") and not any(map(_CACHE_SETTING.fullmatch, own)):
            self._cache_mark = cache_marks.OF_PYDANTIC_AI
        self.model_id = model_of(source.sample)
        self.fingerprint = model_fingerprint(self.model, self.base_url, system, own | self._fixed)
        # In the body, a setting can be left out if the server refuses it.
        options, self._settings = _options_apart(own)
        extra_options, self._extra_body = _options_apart(own.get("extra_body") or {})
        self._extra_names = tuple(extra_options)
        self._fixed = options | self._fixed | extra_options
        self._key = next(iter(source.secrets), None)
        self._secrets = (*source.secrets, *secrets_among(self._settings.get("extra_headers") or {}))

    def __repr__(self) -> str:
        return f"ModelAgent({f'{self._source.sample.system}:{self.model}'!r})"

    def _format(self, request: Request) -> tuple[dict[str, Any] | None, StrictForm | None]:
        """A provider closes the objects of a schema that it enforces, and some enforce none beside tools."""
        given = request.parameters.get(SCHEMA) or {}
        schema = (given.get("json_schema") or {}).get("schema") or request.schema
        if self._source.is_decision_model:
            return {"json_schema": {"schema": schema}}, None
        can_enforce = self._source.inner.profile.get("supports_json_schema_output") and not request.tools
        form = strict_form(schema) if can_enforce and self._structured != "off" else None
        return (wire.schema_format(schema, form), form) if form else (None, None)

    async def _open(self, endpoint: Endpoint) -> Model:
        if self._source.missing_key:
            raise AgentError("auth", self._source.missing_key, permanent=True, billed=False)
        return await endpoint.opened(self._source.identity, self._source.for_this_loop)

    async def _send(self, client: Model, body: Body) -> tuple[dict[str, Any], bool]:
        from consensus.adapters.models.native import complete

        settings = self._settings
        if self._extra_names:
            body = dict(body)
            extra_options = {name: body.pop(name) for name in self._extra_names if name in body}
            settings = {**settings, "extra_body": self._extra_body | extra_options}
        if client.settings:  # The seat has taken them over, and pydantic-ai would put back one that it leaves out.
            client = copy.copy(client)
            client._settings = None  # noqa: SLF001
        response = await complete(client, body, self._source, settings, self._where)
        return response, len(str(response["choices"])) > _SMALL_REPLY_CHARS


def _options_apart(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The optional settings, and the rest. `tool_choice` has another form in a request's body, so it stays."""
    options = {name: value for name, value in settings.items() if is_optional(name) and name != "tool_choice"}
    return options, {name: value for name, value in settings.items() if name not in options}
