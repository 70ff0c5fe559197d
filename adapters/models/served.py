"""What every seat on a model server does. A subclass sends a chat-completions body, and gives back the response."""

import json
import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlsplit

from consensus.adapters.models import history, wire
from consensus.adapters.models.dialect import NO_SEED, Dialect
from consensus.adapters.models.endpoint import Endpoint, Lane
from consensus.adapters.models.history import Body
from consensus.adapters.models.identity import model_id
from consensus.adapters.models.prices import GivenPrices, ListedPrices, Tokens, listed_prices
from consensus.adapters.models.refusals import ErrorResponse, server_fault, too_long_a_pause
from consensus.agent import MAX_PAUSE_SECONDS, AgentError, Reply, Request, text_of
from consensus.driver.tasks import compute, in_thread
from consensus.machine.budget import Budget, Usage

Structured = Literal["json_schema", "json_object", "off"]


class _Default(int):
    """A cap that nobody chose, and that may therefore rise."""


DEFAULT_MAX_TOKENS: int = _Default(2048)
THINKING_MAX_TOKENS = 16_384

_STRUCTURED = ("json_schema", "json_object", "off")
_ADAPTED = ("max_tokens", "response_format")  # A chat turn's parameters that each endpoint takes in its own way.
_ERROR_CHARS = 10_000
_ANY_OBJECT = {"type": "json_object"}


class ServedAgent:
    _token_field: str = "max_tokens"

    def __init__(
        self,
        model: str,
        base_url: str,
        *,
        system: str | None,
        temperature: float | None,
        top_p: float | None,
        max_tokens: int,
        prices: tuple[float | None, float | None, float | None],
        concurrency: int,
        structured: Structured,
        send_seed: bool,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        sent, written, cached = prices
        require(bool(model.strip()), "model must be the name of a model")
        require(max_tokens >= 1 and concurrency >= 1, "max_tokens and concurrency must be 1 or more")
        require((sent is None) == (written is None), "give both input_price and output_price, or neither")
        require(cached is None or sent is not None, "cached_price needs input_price and output_price")
        amounts = {"input_price": sent, "output_price": written, "cached_price": cached, "temperature": temperature}
        for name, amount in amounts.items():
            require(amount is None or 0 <= amount < math.inf, f"{name} must be a number from 0 up")
        require(top_p is None or 0 < top_p <= 1, "top_p must be above 0 and at most 1")
        require(structured in _STRUCTURED, f"structured must be one of {_STRUCTURED}")
        self.model = self.name = model
        self.model_id = model_id(model, base_url)
        self.base_url, self._where = base_url, urlsplit(base_url).netloc or model
        self._system, self._concurrency, self._structured = system, concurrency, structured
        self._max_tokens = self._raised_max_tokens = max_tokens
        self._given_prices = None
        if sent is not None and written is not None:
            self._given_prices = GivenPrices(sent, written, sent if cached is None else cached)
        sampling = {"temperature": temperature, "top_p": top_p}
        self._fixed = {name: value for name, value in sampling.items() if value is not None} | dict(extra_body or {})
        self._dialect = Dialect() if send_seed else Dialect(frozenset({NO_SEED}))
        self._key: str | None = None
        self._secrets: tuple[str, ...] = ()
        self._is_loaded = False

    def load(self) -> None:
        """Import what is slow to import: the prices here, and a subclass's SDK."""
        self.ceiling(0)
        self._is_loaded = True

    async def _open(self, endpoint: Endpoint) -> Any:
        """This loop's client."""
        raise NotImplementedError

    async def _send(self, client: Any, body: Body) -> tuple[dict[str, Any], bool]:
        """The response, and whether it is too large to work on without holding up the event loop."""
        raise NotImplementedError

    @cached_property
    def _prices(self) -> GivenPrices | ListedPrices | None:
        return self._given_prices or listed_prices(self.model, self.base_url)

    def ceiling(self, prompt_tokens: int) -> Budget:
        """The most that one call can cost."""
        sent, written = prompt_tokens + len((self._system or "").encode()), self._raised_max_tokens
        return Budget(tokens=sent + written, dollars=self._prices.most_dollars(sent, written) if self._prices else None)

    async def prepare(self) -> None:
        """Load, and build the client, before any clock starts."""
        if not self._is_loaded:
            await in_thread(self.load)
        await self._open(await Endpoint.shared(self.base_url, self._concurrency))

    async def __call__(self, request: Request) -> Reply:
        endpoint = await Endpoint.shared(self.base_url, self._concurrency)
        client, lane = await self._open(endpoint), endpoint.lane(self._key, self.model)
        dialect, cap = self._dialect, self._cap(request)
        while True:
            spell = await endpoint.take_turn(request, lane)
            try:
                body = dialect.applied(self._body(request, dialect, cap))
                response, is_large = await self._send(client, body)
                break
            except ErrorResponse as refusal:
                fault = self._fault(refusal, lane, spell)
                may_be_mended = fault.kind in ("bad_request", "server_error")
                mended = may_be_mended and dialect.after(body, refusal.status, str(refusal.error)[:_ERROR_CHARS])
                if not mended:
                    raise fault from None
                dialect = mended
            finally:
                endpoint.end_turn()
        self._dialect = self._dialect.with_accepted(dialect)
        return await compute(self._read, request, response, cap) if is_large else self._read(request, response, cap)

    def _cap(self, request: Request) -> int:
        """A budget rests on the cap, so a client may only lower it, and under a budget it never rises."""
        own = self._max_tokens if request.is_budgeted else self._raised_max_tokens
        return min(int(own), int(request.parameters.get("max_tokens", own)))

    def _body(self, request: Request, dialect: Dialect, cap: int) -> Body:
        messages = request.messages
        if self._system:  # Many chat templates take only one system message.
            own = {"role": "system", "content": self._system}
            has_one = messages[0]["role"] == "system"
            messages = [history.joined(own, messages[0]), *messages[1:]] if has_one else [own, *messages]
        body: Body = {"model": self.model, self._token_field: cap, "seed": request.seed, "messages": messages}
        if request.tools:
            body["tools"] = request.tools
        wanted = request.parameters.get("response_format")
        if (wanted or request.schema) and self._structured != "off":
            exact = self._structured == "json_schema"
            body["response_format"] = (wanted or wire.schema_format(request.schema)) if exact else _ANY_OBJECT
        passed = {name: value for name, value in request.parameters.items() if name not in _ADAPTED}
        # Where the server refuses a client's value, the seat's own still holds.
        asked = {name: value for name, value in {**passed, **request.sampling}.items() if dialect.accepts(name, value)}
        return body | self._fixed | asked

    def _scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            # A short key is a placeholder such as "none", and an ordinary word of many replies.
            text = wire.without_key(text, secret) if len(secret) >= 8 else text
        return text

    def _fault(self, refusal: ErrorResponse, lane: Lane, spell: int) -> AgentError:
        error, pause = dict(refusal.error), refusal.pause
        error["message"] = self._scrubbed(str(error.get("message") or error.get("detail") or "")[:_ERROR_CHARS])
        fault = server_fault(refusal.status, error, self._where)
        if fault.kind == "rate_limit":
            lane.pace.refused(spell, lane.now(), pause)
            if pause is not None and pause > MAX_PAUSE_SECONDS:
                fault = too_long_a_pause(pause)
        elif not fault.permanent and pause is not None:
            lane.pause(pause)
        return fault

    def _read(self, request: Request, response: Mapping[str, Any], cap: int) -> Reply:
        used = wire.token_counts(response)
        dollars = self._prices.dollars(used) if self._prices else 0.0
        usage = Usage(input_tokens=used.sent, output_tokens=used.written, dollars=dollars)
        choice = wire.first_choice(response)
        message, ending = choice.get("message"), choice.get("finish_reason")
        if not isinstance(message, dict) or ending == "error":
            raise AgentError("bad_response", f"{self._where} answered with no message.", usage=usage)
        if message.get("refusal") or ending == "content_filter":
            detail = self._scrubbed(str(message.get("refusal") or "a content filter stopped it"))
            raise AgentError("refusal", detail, usage=usage)
        if ending in ("length", "model_length"):
            raise self._cut_off(request, response, cap, usage)
        self._check_whole_prompt(request, used, usage)
        text = wire.content_text(message)
        # As text, the journal keeps the calls as they were written. Content that only looks like a call stays content.
        if request.tools and (message.get("tool_calls") or '"tool_calls"' in text):
            text = json.dumps({"tool_calls": message.get("tool_calls"), "content": text}, ensure_ascii=False)
        elif message.get("tool_calls") and not request.tools:
            raise AgentError("unreadable", "no tool may be called now; reply without one", usage=usage)
        return Reply(self._scrubbed(text), input_tokens=used.sent, output_tokens=used.written, dollars=dollars)

    def _check_whole_prompt(self, request: Request, used: Tokens, usage: Usage) -> None:
        """A word is at least a token, so with fewer the server dropped some. Ollama does, without saying so."""
        if 500 <= used.sent < sum(len(text_of(part).split()) for part in request.messages):
            detail = f"{self._where} read only {used.sent} tokens of the prompt. Raise its context length, or ask less."
            raise AgentError("prompt_cut", detail, permanent=True, usage=usage)

    def _cut_off(self, request: Request, response: Mapping[str, Any], cap: int, usage: Usage) -> AgentError:
        """Asking for a shorter reply cannot help a model that spent its tokens on thinking."""
        if not wire.is_mostly_thinking(response):
            detail = f"the reply hit the cap of {cap} tokens; it must be shorter, or max_tokens higher"
            return AgentError("cut_off", detail, usage=usage)
        if isinstance(self._max_tokens, _Default) and not request.is_budgeted:
            self._raised_max_tokens = THINKING_MAX_TOKENS
        detail = f"thinking filled the cap of {cap} tokens; it must be shorter, or max_tokens higher"
        return AgentError("cut_off", detail, permanent=self._cap(request) <= cap, usage=usage)


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(f"A seat's settings are wrong: {problem}.")


def checked_key(key: str | None) -> str | None:
    key = (key or "").strip()
    require(re.fullmatch(r"[!-~]*", key) is not None, "api_key has a space or a non-ASCII character")
    return key or None


def checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.username or parts.password or parts.query:
        raise ValueError(
            "A base URL must hold no password or query. Pass a key as the seat's API key, and a query as extra_query."
        )
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"The base URL {url!r} is no web address. Write it like http://127.0.0.1:11434/v1.")
    return url.strip().rstrip("/").removesuffix("/chat/completions")
