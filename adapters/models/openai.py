"""A seat on any OpenAI-compatible server."""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import Any, Literal
from urllib.parse import urlsplit

from consensus.adapters.models import cache_marks, wire
from consensus.adapters.models.endpoint import Endpoint
from consensus.adapters.models.history import Body
from consensus.adapters.models.lessons import TOKEN_FIELDS
from consensus.adapters.models.refusals import ErrorResponse, unreachable
from consensus.adapters.models.routes import OPENAI_URL, checked_key, is_default, key_for, plain_route, secrets_among
from consensus.adapters.models.seat_settings import Structured, require
from consensus.adapters.models.served import ServedAgent
from consensus.adapters.models.token_cap import DEFAULT_MAX_TOKENS
from consensus.adapters.models.transport import Transport, import_sdk, in_lower_case, without_ambient_headers
from consensus.agent import AgentError
from consensus.tasks import compute, invoke

_SMALL_BODY_BYTES = 50_000
_RECENT_TOKENS = 8  # That are still removed from replies, since a request may outlast its token.


class OpenAIAgent(ServedAgent):
    """One model on one endpoint. Prices are dollars per million tokens. See docs/reference/models.md."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | Callable[[], str | Awaitable[str]] | None = None,
        system: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        input_price: float | None = None,
        output_price: float | None = None,
        cached_price: float | None = None,
        concurrency: int = 64,
        structured: Structured = "json_schema",
        send_seed: bool = True,
        token_field: Literal["max_tokens", "max_completion_tokens"] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        extra_headers: Mapping[str, str] | None = None,
        extra_query: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(
            model,
            plain_route(model, base_url),
            system=system,
            temperature=temperature,
            top_p=top_p,
            max_tokens=max_tokens,
            prices=(input_price, output_price, cached_price),
            concurrency=concurrency,
            structured=structured,
            send_seed=send_seed,
            extra_body=extra_body,
        )
        require(token_field in (None, *TOKEN_FIELDS), f"token_field must be one of {TOKEN_FIELDS}")
        # Ollama ignores the newer name, and OpenAI's reasoning models reject the older.
        self._token_field = token_field or TOKEN_FIELDS[self.base_url == OPENAI_URL]
        self._cache_mark = cache_marks.BY_HOST.get(urlsplit(self.base_url).hostname or "")
        self._extra_headers, self._query = dict(extra_headers or {}), dict(extra_query or {})
        for name, value in self._extra_headers.items():
            is_sound = re.fullmatch(r"[\w-]+", name, re.A) and isinstance(value, str) and re.fullmatch("[ -~]*", value)
            require(bool(is_sound), f"the header {name!r} needs a plain name, and one line of ASCII as its value")
        self._is_default = is_default("openai", self.base_url)
        self._fetch_key = api_key if callable(api_key) else None
        self._key = None if callable(api_key) else key_for(self.route, api_key)
        self._tokens: list[str] = []
        named = secrets_among(self._extra_headers, self._query)
        self._secrets = self._fixed_secrets = tuple(filter(None, (self._key, *named)))

    def __repr__(self) -> str:
        return f"OpenAIAgent({self.model!r}, base_url={self.base_url!r})"

    def load(self) -> None:
        import_sdk()
        super().load()

    async def _open(self, endpoint: Endpoint) -> Transport:
        if not (self._secrets or self._fetch_key) and self.base_url == OPENAI_URL:
            detail = "OpenAI needs a key. Set OPENAI_API_KEY, or give the base URL of another server."
            raise AgentError("auth", detail, permanent=True, billed=False)
        return await endpoint.opened(Transport, partial(Transport, self.base_url))

    @cached_property
    def _headers(self) -> dict[str, Any]:
        from openai import omit

        ambient = {} if self._is_default else without_ambient_headers("openai", omit)
        key = {"Authorization": f"Bearer {self._key}" if self._key else omit}
        return in_lower_case(ambient) | in_lower_case(key) | in_lower_case(self._extra_headers)

    async def _send(self, client: Transport, body: Body) -> tuple[dict[str, Any], bool]:
        headers = self._headers
        if self._fetch_key:
            token = checked_key(await invoke(self._fetch_key)) or ""
            headers = {**headers, "authorization": f"Bearer {token}"}
            self._tokens = list(dict.fromkeys([token, *self._tokens]))[:_RECENT_TOKENS]
            self._secrets = (*self._fixed_secrets, *self._tokens)
        try:
            content = await client.post(body, headers, self._query)
        except (AgentError, ErrorResponse):
            raise
        except Exception as error:
            raise unreachable(error, self._where) from None
        is_large = len(content) > _SMALL_BODY_BYTES
        parse = partial(wire.parse_body, content, self._where)
        parsed = await compute(parse) if is_large else parse()
        if reported := parsed.get("error") or wire.first_choice(parsed).get("error"):
            raise ErrorResponse(200, {}, reported)
        return parsed, is_large
