"""What every seat on a model server does. A subclass sends a chat-completions body, and gives back the response."""

import json
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

from consensus.adapters.models import history, wire
from consensus.adapters.models.cache_marks import CacheMark
from consensus.adapters.models.dialect import Complaint, Dialect, Mending, RequestVariant
from consensus.adapters.models.endings import ending_fault
from consensus.adapters.models.endpoint import Endpoint, Lane
from consensus.adapters.models.fingerprint import model_fingerprint
from consensus.adapters.models.history import Body
from consensus.adapters.models.identity import model_id
from consensus.adapters.models.lessons import NO_SEED
from consensus.adapters.models.options import CACHE_MARKS, SCHEMA, SEED, STRICT_TOOLS, OptionalParts, lenient
from consensus.adapters.models.prices import (
    GivenPrices,
    ListedPrices,
    Tokens,
    is_self_hosted,
    listed_prices,
    storing_premium,
)
from consensus.adapters.models.prompt_check import Counted, PromptCheck, prompt_cut
from consensus.adapters.models.prompt_size import Prompt
from consensus.adapters.models.refusals import ErrorResponse, Unsent, server_fault, too_long_a_pause
from consensus.adapters.models.routes import SHORTEST_SECRET, Route
from consensus.adapters.models.seat_settings import Structured, check_settings
from consensus.adapters.models.sight import Sight
from consensus.adapters.models.strict import StrictForm, strict_form
from consensus.adapters.models.token_cap import TokenCap
from consensus.agent import MAX_PAUSE_SECONDS, AgentError, Reply, Request
from consensus.forks import IMPORT_SECONDS, delaying_forks
from consensus.machine.budget import Budget, Usage
from consensus.tasks import compute, in_thread

_ADAPTED = ("max_tokens", "response_format")  # A chat turn's parameters that each endpoint takes in its own way.
_MENDABLE = ("bad_request", "context_overflow", "server_error", "unsupported")
_ERROR_CHARS = 10_000
_ANY_OBJECT = {"type": "json_object"}
_RECOUNT_CAP = 16  # The least that the Responses API takes.
_CONTROL_TOKENS = 1200  # For the two short requests that confirm a cut, one of which may hold an image.


class _Exchange(NamedTuple):
    """A request that the server accepted, and its response."""

    body: Body
    cap: int
    was_lowered: bool  # Whether the server had no room for the cap that the seat wanted.
    form: StrictForm | None
    response: dict[str, Any]
    used: Tokens
    is_large: bool

    @property
    def counted(self) -> Counted:
        return Counted(Prompt(self.body["messages"], self.body.get("tools", ())), self.used)


class ServedAgent:
    _token_field: str = "max_tokens"
    _needs_schema = False
    _cache_mark: CacheMark | None = None
    _settings: Mapping[str, Any] = {}  # Those that a subclass adds to each request by itself.
    takes_files = True
    how_to_price = "Give its input and output price per million tokens, or 0 if it is free."

    def __init__(
        self,
        model: str,
        route: Route,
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
        check_settings(model, temperature, top_p, max_tokens, prices, concurrency, structured)
        self.model = self.name = model
        self.route, base_url = route, route.url
        self.model_id = model_id(model, base_url)
        self.base_url, self._where = base_url, route.server or model
        self._system, self._concurrency, self._structured = system, concurrency, structured
        self._cap = TokenCap(max_tokens)
        self._given_prices = None
        if sent is not None and written is not None:
            self._given_prices = GivenPrices(sent, written, sent if cached is None else cached)
        sampling = {"temperature": temperature, "top_p": top_p}
        self._fixed = {name: value for name, value in sampling.items() if value is not None} | dict(extra_body or {})
        self.fingerprint = model_fingerprint(model, base_url, system, self._fixed)
        self._dialect = Dialect(frozenset() if send_seed else frozenset({NO_SEED}))
        self._sends_seed = send_seed
        self._key: str | None = None
        self._secrets: tuple[str, ...] = ()
        self._prompt_check = PromptCheck()
        self._sight = Sight(self._where)
        self._is_loaded = False

    def load(self) -> None:
        """Import what is slow to import: the prices here, and a subclass's SDK."""
        self.ceiling(0)
        self._is_loaded = True

    def _load_between_forks(self) -> None:
        with delaying_forks(IMPORT_SECONDS):
            self.load()

    async def _open(self, endpoint: Endpoint) -> Any:
        """This loop's client."""
        raise NotImplementedError

    async def _send(self, client: Any, body: Body) -> tuple[dict[str, Any], bool]:
        """The response, and whether it is too large to work on without holding up the event loop."""
        raise NotImplementedError

    @cached_property
    def _prices(self) -> GivenPrices | ListedPrices | None:
        settings = {**self._settings, **self._fixed}
        if self._given_prices:
            return self._given_prices._replace(most_premium=storing_premium(settings))
        return listed_prices(self.model, self.base_url, settings)

    def ceiling(self, prompt_tokens: int) -> Budget:
        """The most that one call can cost."""
        sent, written = prompt_tokens + len((self._system or "").encode()), self._cap.highest
        return Budget(tokens=sent + written, dollars=self._prices.most_dollars(sent, written) if self._prices else None)

    async def prepare(self) -> None:
        """Load, and build the client, before any clock starts."""
        if not self._is_loaded:
            await in_thread(self._load_between_forks)
        await self._open(await Endpoint.shared(self.base_url, self._concurrency))

    async def __call__(self, request: Request) -> Reply:
        self._sight.refuse_if_blind(request)
        exchange = await self._exchange(request, self._cap.of(request))
        spent = [exchange.used]
        try:
            text = await compute(self._read, request, exchange) if exchange.is_large else self._read(request, exchange)
            recount = partial(self._recount, spent) if self._may_recount(request, exchange) else None
            await self._sight.check(request, exchange.counted, recount)
            if await self._prompt_check.is_cut(exchange.counted, request, recount):
                raise prompt_cut(self._where, exchange.used.sent)
        except AgentError as fault:
            fault.usage = self._usage(spent)
            raise
        usage = self._usage(spent)
        return Reply(
            text,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            dollars=usage.dollars,
            extra_input_tokens=usage.input_tokens - exchange.used.sent,
        )

    async def _exchange(self, request: Request, cap: int) -> _Exchange:
        """Send the request, mended as often as the server's refusals call for."""
        endpoint = await Endpoint.shared(self.base_url, self._concurrency)
        client, lane = await self._open(endpoint), endpoint.lane(self._key, self.model)
        wanted, form = self._format(request)
        asked = {name: value for name, value in request.parameters.items() if name not in _ADAPTED}
        asked.update(request.sampling)
        own_format = None if self._needs_schema else wanted
        added = {SCHEMA: own_format, CACHE_MARKS: self._marks(request), SEED: self._sends_seed}
        mending = Mending(self._dialect, OptionalParts(request, added, asked, self._fixed), self._cap, cap)
        while True:
            variant = mending.variant
            sent_format, sent_form = (wanted, form) if variant.keeps(SCHEMA, wanted) else (None, None)
            number = await endpoint.take_turn(request, lane)
            try:
                body = self._body(request, variant, asked, sent_format, sent_form)
                response, is_large = await self._send(client, body)
                break
            except ErrorResponse as refusal:
                fault = self._fault(refusal, lane, number)
                if fault.kind == "cut_off":
                    raise self._cap.filled(request, variant.cap, by="thinking", was_lowered=variant.cap < cap) from None
                text = str(refusal.error)[:_ERROR_CHARS]
                complaint = Complaint(refusal.status, text, is_overflow=fault.kind == "context_overflow")
                is_mendable = fault.kind in _MENDABLE or refusal.status == 402  # The credit may do for a lower cap.
                if not is_mendable or not mending.try_again(body, complaint):
                    if fault.kind == "server_error":
                        self._cap.failed(variant.cap)
                    raise fault from None
            finally:
                endpoint.end_turn()
        mending.accepted()
        used = wire.token_counts(response)
        return _Exchange(body, variant.cap, variant.cap < cap, sent_form, response, used, is_large)

    def _may_recount(self, request: Request, exchange: _Exchange) -> bool:
        """Hosted providers refuse what does not fit. A budget sets aside a token for each byte, and that must do."""
        if not is_self_hosted(self.base_url):
            return False
        needed = 2 * exchange.used.sent + exchange.used.written + _CONTROL_TOKENS
        return not request.is_budgeted or needed <= len(str(request.messages)) + exchange.cap

    async def _recount(self, spent: list[Tokens], request: Request) -> Counted:
        with request.queued():  # This request gets a timeout of its own.
            pass
        try:
            exchange = await self._exchange(request, _RECOUNT_CAP)
        except AgentError as fault:
            if fault.kind in ("bad_request", "context_overflow", "cut_off", "unsupported"):
                return Counted(Prompt([]), Tokens())
            raise AgentError(fault.kind, fault.detail) from None  # The call is billed by now.
        spent.append(exchange.used)
        return exchange.counted

    def _usage(self, spent: list[Tokens]) -> Usage:
        dollars = sum(map(self._prices.dollars, spent)) if self._prices else 0.0
        sent, written = sum(used.sent for used in spent), sum(used.written for used in spent)
        return Usage(input_tokens=sent, output_tokens=written, dollars=dollars)

    def _format(self, request: Request) -> tuple[dict[str, Any] | None, StrictForm | None]:
        """The `response_format`, and the strict form that it holds, if that is of our making."""
        given = request.parameters.get(SCHEMA)
        if not (given or request.schema) or self._structured == "off":
            return None, None
        if self._structured == "json_object":
            return _ANY_OBJECT, None
        if not given:
            form = strict_form(request.schema)
            return wire.schema_format(request.schema, form), form
        named = given.get("json_schema") or {}
        if named.get("strict") or not (form := strict_form(named.get("schema") or {})):
            return given, None
        return {**given, "json_schema": {**named, "strict": True, "schema": form.schema}}, form

    def _marks(self, request: Request) -> bool:
        """Whether to ask for caching. That costs extra, which a ceiling from the seat's own prices leaves out."""
        if self._cache_mark is None or (request.is_budgeted and self._given_prices):
            return False
        return self._cache_mark.fits(request, self._system)

    def _body(
        self,
        request: Request,
        variant: RequestVariant,
        asked: Mapping[str, Any],
        wanted: dict[str, Any] | None,
        form: StrictForm | None,
    ) -> Body:
        messages = form.explained(request.messages) if form else request.messages
        if self._system:  # Many chat templates take only one system message.
            own = {"role": "system", "content": self._system}
            has_one = messages[0]["role"] == "system"
            messages = [history.joined(own, messages[0]), *messages[1:]] if has_one else [own, *messages]
        body: Body = {"model": self.model, self._token_field: variant.cap, SEED: request.seed, "messages": messages}
        if self._cache_mark and self._marks(request) and variant.keeps(CACHE_MARKS, value=True):
            body = self._cache_mark.placed(body, request)
        if request.tools:
            body["tools"] = request.tools if variant.keeps(STRICT_TOOLS, request.tools) else lenient(request.tools)
        if wanted:
            body[SCHEMA] = wanted
        # Where the server refuses a client's value, the seat's own still holds.
        kept = {name: value for name, value in asked.items() if variant.keeps(name, value)}
        return variant.applied(body | self._fixed | kept)

    def _scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = wire.without_key(text, secret) if len(secret) >= SHORTEST_SECRET else text
        return text

    def _fault(self, refusal: ErrorResponse, lane: Lane, number: int) -> AgentError:
        error, pause = dict(refusal.error), refusal.pause
        error["message"] = self._scrubbed(str(error.get("message") or error.get("detail") or "")[:_ERROR_CHARS])
        if isinstance(refusal, Unsent):
            return AgentError("unsupported", error["message"], permanent=True, billed=False)
        fault = server_fault(refusal.status, error, self._where)
        if fault.kind == "rate_limit":
            lane.pace.refused(number, lane.now(), pause)
            if pause is not None and pause > MAX_PAUSE_SECONDS:
                fault = too_long_a_pause(pause)
        elif not fault.permanent and pause is not None:
            lane.pause(pause)
        return fault

    def _read(self, request: Request, exchange: _Exchange) -> str:
        choice = wire.first_choice(exchange.response)
        message = choice.get("message")
        if not isinstance(message, dict):
            raise AgentError("bad_response", f"{self._where} answered with no message.")
        if message.get("refusal"):
            raise AgentError("refusal", self._scrubbed(str(message["refusal"])))
        text, reasons = wire.content_text(message), (choice.get("finish_reason"), choice.get("native_finish_reason"))
        if fault := ending_fault(reasons, text=text, written=exchange.used.written, cap=exchange.cap):
            raise self._cut_off(request, exchange) if fault.kind == "cut_off" else fault
        if exchange.form:
            text = exchange.form.restored(text)
        # As text, the journal keeps the calls as they were written. Content that only looks like a call stays content.
        if request.tools and (message.get("tool_calls") or '"tool_calls"' in text):
            text = json.dumps({"tool_calls": message.get("tool_calls"), "content": text}, ensure_ascii=False)
        elif message.get("tool_calls") and not request.tools:
            raise AgentError("unreadable", "no tool may be called now; reply without one")
        return self._scrubbed(text)

    def _cut_off(self, request: Request, exchange: _Exchange) -> AgentError:
        """Asking for a shorter reply cannot help a model that spent its tokens on thinking, or on a file to write."""
        filled = partial(self._cap.filled, request, exchange.cap, was_lowered=exchange.was_lowered)
        if wire.is_mostly_thinking(exchange.response):
            return filled(by="thinking")
        if request.tools and not (fault := filled(by="the reply")).permanent:
            return fault
        detail = f"the reply hit the cap of {exchange.cap} tokens; it must be shorter, or max_tokens higher"
        return AgentError("cut_off", detail)
