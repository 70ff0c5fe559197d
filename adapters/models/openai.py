"""A seat on any OpenAI-compatible server."""

import json
import math
import os
import re
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal
from urllib.parse import urlsplit

import anyio

from consensus.adapters.models import wire
from consensus.adapters.models.endpoint import Endpoint, ErrorResponse, Lane, credential_headers, too_long_a_pause
from consensus.agent import MAX_PAUSE_SECONDS, AgentError, Reply, Request, text_of
from consensus.driver.tasks import compute, in_thread
from consensus.machine.budget import Budget, Usage

_OPENAI_URL = "https://api.openai.com/v1"
_STRUCTURED = ("json_schema", "json_object", "off")
_ADAPTED = ("max_tokens", "response_format")  # A chat turn's parameters that each endpoint takes in its own way.
_SMALL_BODY_BYTES = 50_000
_ERROR_CHARS = 10_000
_ANY_OBJECT = {"type": "json_object"}
_TOKEN_FIELDS = ("max_tokens", "max_completion_tokens")


def _import_sdk() -> None:
    import openai.resources.chat  # noqa: F401


class OpenAIAgent:
    """One model on one endpoint. `input_price` and `output_price` are dollars per million tokens.

    If the server rejects `structured`, `send_seed` or `token_field` by name, the next attempt does without it.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        system: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        max_tokens: int = 2048,
        input_price: float | None = None,
        output_price: float | None = None,
        concurrency: int = 64,
        structured: Literal["json_schema", "json_object", "off"] = "json_schema",
        send_seed: bool = True,
        token_field: Literal["max_tokens", "max_completion_tokens"] | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        default_url = (os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL).rstrip("/")
        self.base_url = _checked_url(default_url if base_url is None else base_url)
        self._ambient = self.base_url == default_url
        self._key = (api_key or (os.environ.get("OPENAI_API_KEY", "") if self._ambient else "")).strip() or None
        _require(bool(model.strip()), "model must be the name of a model")
        _require(re.fullmatch(r"[!-~]*", self._key or "") is not None, "api_key has a space or a non-ASCII character")
        _require(max_tokens >= 1 and concurrency >= 1, "max_tokens and concurrency must be 1 or more")
        _require((input_price is None) == (output_price is None), "give both input_price and output_price, or neither")
        for name, amount in {
            "input_price": input_price,
            "output_price": output_price,
            "temperature": temperature,
        }.items():
            _require(amount is None or 0 <= amount < math.inf, f"{name} must be a number from 0 up")
        _require(top_p is None or 0 < top_p <= 1, "top_p must be above 0 and at most 1")
        _require(structured in _STRUCTURED, f"structured must be one of {_STRUCTURED}")
        _require(token_field in (None, *_TOKEN_FIELDS), f"token_field must be one of {_TOKEN_FIELDS}")
        self.model = self.name = model
        self._system, self._max_tokens, self._concurrency = system, max_tokens, concurrency
        self._prices = None if input_price is None or output_price is None else (input_price, output_price)
        sampling = {"temperature": temperature, "top_p": top_p}
        self._fixed = {name: value for name, value in sampling.items() if value is not None} | dict(extra_body or {})
        self._structured: str = structured
        self._send_seed = send_seed
        # Ollama ignores the newer name, and OpenAI's reasoning models reject the older.
        self._token_field: str = token_field or _TOKEN_FIELDS[self.base_url == _OPENAI_URL]
        self._where = urlsplit(self.base_url).netloc

    def __repr__(self) -> str:
        return f"OpenAIAgent({self.model!r}, base_url={self.base_url!r})"

    def ceiling(self, prompt_tokens: int) -> Budget:
        """The most that one call can cost."""
        sent = prompt_tokens + len((self._system or "").encode())
        dollars = self._dollars(sent, self._max_tokens) if self._prices else None
        return Budget(tokens=sent + self._max_tokens, dollars=dollars)

    async def prepare(self) -> None:
        """Import the SDK and build the client, which is slow, before any clock starts."""
        if "openai.resources.chat" not in sys.modules:
            await in_thread(_import_sdk)
        await Endpoint.shared(self.base_url, self._concurrency)

    async def __call__(self, request: Request) -> Reply:
        body, is_large = await self._post(request)
        return await compute(self._read, request, body) if is_large else self._read(request, body)

    def _scrubbed(self, text: str) -> str:
        # A short key is a placeholder such as "none", and an ordinary word of many replies.
        return wire.without_key(text, self._key) if self._key and len(self._key) >= 8 else text

    def _dollars(self, sent: int, written: int) -> float:
        return (sent * self._prices[0] + written * self._prices[1]) / 1e6 if self._prices else 0.0

    def _body(self, request: Request) -> dict[str, Any]:
        system = [self._system] if self._system else []
        passed = {name: value for name, value in request.parameters.items() if name not in _ADAPTED}
        body: dict[str, Any] = {"model": self.model, self._token_field: self._cap(request)}
        if request.tools:
            body["tools"] = request.tools
        if self._send_seed:
            body["seed"] = request.seed
        else:
            system.append(f"(Sample {request.seed}.)")  # Or a cache would give every seat the same reply.
        opening = [{"role": "system", "content": "\n\n".join(system)}] if system else []
        wanted = request.parameters.get("response_format")
        if (wanted or request.schema) and self._structured != "off":
            exact = self._structured == "json_schema"
            body["response_format"] = (wanted or wire.schema_format(request.schema)) if exact else _ANY_OBJECT
        return {**body, "messages": [*opening, *request.messages], **self._fixed, **passed, **request.sampling}

    def _cap(self, request: Request) -> int:
        """A client may lower the seat's cap, but not raise it, since the budget rests on it."""
        return min(self._max_tokens, int(request.parameters.get("max_tokens", self._max_tokens)))

    async def _post(self, request: Request) -> tuple[dict[str, Any], bool]:
        """The response, and whether it is too large to work on without holding up the event loop."""
        if self._key is None and self.base_url == _OPENAI_URL:
            detail = "OpenAI needs a key. Set OPENAI_API_KEY, or give the base URL of another server."
            raise AgentError("auth", detail, permanent=True, billed=False)
        endpoint, body = await Endpoint.shared(self.base_url, self._concurrency), self._body(request)
        lane, headers = endpoint.lane(self._key, self.model), credential_headers(self._key, ambient=self._ambient)
        spell = await endpoint.take_turn(request, lane)
        try:
            content = await endpoint.post(body, headers)
        except AgentError:
            raise
        except Exception as error:  # The SDK wraps transport errors only until the body starts.
            if isinstance(answered := error.__cause__ or error, ErrorResponse):
                raise self._fault(lane, spell, body, answered.status, answered.body, answered.pause) from None
            cause = type(error.__cause__ or error).__name__
            detail = f"{self._where} cannot be reached ({cause}). Start the server, or correct the base URL."
            raise AgentError("connection", detail, billed=cause != "ConnectError") from None
        is_large = len(content) > _SMALL_BODY_BYTES
        parse = partial(wire.parse_body, content, self._where)
        parsed = await compute(parse) if is_large else parse()
        if reported := parsed.get("error") or wire.first_choice(parsed).get("error"):
            code = wire.error_of(reported).get("code")
            raise self._fault(lane, spell, body, code if isinstance(code, int) else 200, reported, None)
        return parsed, is_large

    def _fault(
        self, lane: Lane, spell: int, sent: Mapping[str, Any], status: int, body: object, pause: float | None
    ) -> AgentError:
        error = dict(wire.error_of(body))
        error["message"] = self._scrubbed(str(error.get("message") or error.get("detail") or "")[:_ERROR_CHARS])
        fault = wire.server_fault(status, error, self._where)
        if fault.kind == "bad_request" and (dropped := self._adapt(sent, str(error)[:_ERROR_CHARS].lower())):
            return AgentError("unsupported", f"{self._where} rejects {dropped}, which is no longer sent.", billed=False)
        if fault.kind == "rate_limit":
            lane.pace.refused(spell, anyio.current_time(), pause)
            if pause is not None and pause > MAX_PAUSE_SECONDS:
                fault = too_long_a_pause(pause)
        elif not fault.permanent and pause is not None:
            lane.pause(pause)
        return fault

    def _adapt(self, sent: Mapping[str, Any], complaint: str) -> str | None:
        """Stop sending the field that a 400 names, and return its name."""
        if "response_format" in sent and re.search(r"response.?(format|schema|mime)|json.?(schema|mode)", complaint):
            self._structured = "off"
            return "response_format"
        if "seed" in sent and re.search(r"\bseed\b", complaint):
            self._send_seed = False
            return "seed"
        if re.search(r"unsupported|not supported|unrecogni[sz]ed|unknown|not permitted|unexpected", complaint):
            for field, other in (_TOKEN_FIELDS, _TOKEN_FIELDS[::-1]):
                if field in sent and field in complaint:
                    self._token_field = other
                    return field
        return None

    def _read(self, request: Request, body: Mapping[str, Any]) -> Reply:
        sent, written = wire.token_counts(body)
        usage = Usage(input_tokens=sent, output_tokens=written, dollars=self._dollars(sent, written))
        choice = wire.first_choice(body)
        message, ending = choice.get("message"), choice.get("finish_reason")
        if not isinstance(message, dict) or ending == "error":
            raise AgentError("bad_response", f"{self._where} answered with no message.", usage=usage)
        if message.get("refusal") or ending == "content_filter":
            detail = self._scrubbed(str(message.get("refusal") or "a content filter stopped it"))
            raise AgentError("refusal", detail, usage=usage)
        if ending == "length":
            detail = f"the reply hit the cap of {self._cap(request)} tokens; it must be shorter, or max_tokens higher"
            raise AgentError("cut_off", detail, usage=usage)
        # A word is at least a token, so the server dropped part of the prompt. Ollama does, without saying so.
        if 500 <= sent < sum(len(text_of(part).split()) for part in request.messages):
            detail = f"{self._where} read only {sent} tokens of the prompt. Raise its context length, or ask less."
            raise AgentError("prompt_cut", detail, permanent=True, usage=usage)
        text = wire.content_text(message)
        # As text, the journal keeps the calls as they were written. Content that only looks like a call stays content.
        if request.tools and (message.get("tool_calls") or '"tool_calls"' in text):
            text = json.dumps({"tool_calls": message.get("tool_calls"), "content": text}, ensure_ascii=False)
        return Reply(self._scrubbed(text), input_tokens=sent, output_tokens=written, dollars=usage.dollars)


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(f"A seat's settings are wrong: {problem}.")


def _checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.username or parts.password or parts.query:
        raise ValueError("A base URL must hold no password or query. Pass the key as the seat's API key.")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"The base URL {url!r} is no web address. Write it like http://127.0.0.1:11434/v1.")
    return url.strip().rstrip("/").removesuffix("/chat/completions")
