"""The routes."""

import copy
import json
import logging
import re
import secrets
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from consensus.adapters import sizes
from consensus.adapters.completion import case_of, completion_of, heading_of
from consensus.adapters.proxy import messages, status, summaries
from consensus.adapters.proxy.chat import CHAT
from consensus.adapters.proxy.client_line import ClientLine, streamed
from consensus.adapters.proxy.guards import BodyRoom, Refusal, check_caller
from consensus.adapters.proxy.messages import FOR_CLAUDE_CODE, MESSAGES, is_claude_code
from consensus.adapters.proxy.metrics import METRICS_TYPE, exposition
from consensus.adapters.proxy.responses import COMPACT, RESPONSES
from consensus.adapters.proxy.translation import Api, Json
from consensus.adapters.proxy.undecided import refusal_for
from consensus.council.guard.refusal_log import RefusalLog
from consensus.driver.logs import may_log_text
from consensus.driver.plan import for_many
from consensus.errors import Forgotten, IdInUse, JournalError
from consensus.outcome import Undecided
from consensus.protocols.tools import Chat, ParameterError

MAX_DECISIONS = 256

_LOGGER = logging.getLogger("uvicorn.error")
_GONE = 499  # The client hung up, so nobody reads this status.
_APIS = {
    "/v1/chat/completions": CHAT,
    "/v1/responses": RESPONSES,
    "/v1/responses/compact": COMPACT,
    "/v1/messages": MESSAGES,
}


def create_app(
    chats: Chat | Mapping[str, Chat], *, token: str | None = None, max_decisions: int = MAX_DECISIONS
) -> Starlette:
    """An ASGI app. A request's `model` picks among several `chats`; a single one answers to any name.

    Without a `token` the app trusts whoever can reach it, so bind it to loopback only.
    """
    named = {"council": chats} if isinstance(chats, Chat) else dict(chats)
    if not named or not all(isinstance(chat, Chat) for chat in named.values()):
        raise ValueError("The proxy serves a Chat(council), or a mapping from model names to them.")
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise ValueError("A token must be ASCII text without spaces. Make one with: openssl rand -hex 24")
    if max_decisions < 1:
        raise ValueError(f"max_decisions must be 1 or more; got {max_decisions}.")
    proxy = _Proxy(named, token, max_decisions)
    app = Starlette(
        routes=[
            *(Route(path, partial(proxy.turn, api), methods=["POST"]) for path, api in _APIS.items()),
            Route("/v1/responses", _no_websocket),
            Route("/v1/messages/count_tokens", proxy.count_message_tokens, methods=["POST"]),
            Route("/v1/responses/input_tokens", proxy.count_response_tokens, methods=["POST"]),
            Route("/v1/models", proxy.models),
            Route("/v1/models/{name:path}", proxy.models),
            Route("/health", proxy.health),
            Route("/metrics", proxy.metrics),
        ],
        exception_handlers={Refusal: _refuse, HTTPException: _refuse, Exception: _refuse},
    )
    app.state.deadline = max(chat.plan.longest_deadline for chat in named.values())
    return app


class _Proxy:
    def __init__(self, chats: dict[str, Chat], token: str | None, max_decisions: int) -> None:
        self._chats = {name: _for_serving(name, chat) for name, chat in chats.items()}
        self._plans = {name: chat.plan for name, chat in self._chats.items()}
        self._token, self._max_decisions, self._bodies = token, max_decisions, BodyRoom(max_decisions)
        self._open = 0

    async def health(self, request: Request) -> Response:
        """Always 200: a server that a balancer took out would get no requests, and never see its seats recover."""
        try:
            check_caller(request.headers, self._token)
        except Refusal:
            return _json(status.health(self._plans, in_detail=False))
        return _json(status.health(self._plans, in_detail=True))

    async def metrics(self, request: Request) -> Response:
        check_caller(request.headers, self._token)
        worker = getattr(request.app.state, "worker", None)
        return Response(exposition(self._plans, self._open, worker), media_type=METRICS_TYPE)

    async def models(self, request: Request) -> Response:
        check_caller(request.headers, self._token)
        model = {"object": "model", "created": 0, "owned_by": "consensus"}
        if name := request.path_params.get("name"):
            self._chat(name)
            return _json({"id": name, **model})
        listing = {"object": "list", "data": [{"id": name, **model} for name in self._chats]}
        if "client_version" in request.query_params:
            listing["models"] = []  # Codex's own form. With none in it, Codex keeps the models that it knows.
        return _json(listing)

    async def count_message_tokens(self, request: Request) -> Response:
        return _json({"input_tokens": await self._count(request, MESSAGES, messages.translated)})

    async def count_response_tokens(self, request: Request) -> Response:
        tokens = await self._count(request, RESPONSES, RESPONSES.to_chat)
        return _json({"object": "response.input_tokens", "input_tokens": tokens})

    async def _count(self, request: Request, api: Api, to_chat: Callable[[Json], Json]) -> int:
        body = await self._admitted(request)
        with self._taking_room(), _as_refusals(api):
            self._chat(_optional(body, "model", str))
            return await sizes.estimate(to_chat(body))

    async def turn(self, api: Api, request: Request) -> ASGIApp:
        if api is MESSAGES and is_claude_code(request.headers):
            api = FOR_CLAUDE_CODE
        return partial(self._respond, api, request, await self._admitted(request))

    async def _admitted(self, request: Request) -> Json:
        check_caller(request.headers, self._token)
        self._check_room()
        try:
            return await self._bodies.read(request)
        except ClientDisconnect:
            raise Refusal(_GONE, "client_gone", "The client hung up.") from None

    def _check_room(self) -> None:
        if self._open >= self._max_decisions:
            raise Refusal(429, "too_many_decisions", f"{self._open} decisions are open. Try again in a moment.")

    @contextmanager
    def _taking_room(self) -> Iterator[None]:
        self._check_room()
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    async def _respond(
        self, api: Api, request: Request, body: Json, scope: Scope, receive: Receive, send: Send
    ) -> None:
        line = ClientLine(scope, receive, send)
        with self._taking_room():
            response = await line.while_connected(partial(self._answer_or_refuse, api, request, body, line))
        await line.finish(response or Response(status_code=_GONE))

    async def _answer_or_refuse(self, api: Api, request: Request, body: Json, line: ClientLine) -> Response:
        try:
            with _as_refusals(api):
                return await self._answer(api, body, request.headers.get("idempotency-key"), line)
        except Refusal as refusal:
            if line.stream and (line.has_begun or line.stream.takes_every_error):
                return streamed(line.stream.error(refusal))
            return await _refuse(request, refusal)

    async def _answer(self, api: Api, asked: Json, key: str | None, line: ClientLine) -> Response:
        """Even a stream holds only pings until the outcome, so that no client acts on half an answer."""
        chat, is_streamed = self._chat(_optional(asked, "model", str)), _optional(asked, "stream", bool)
        _optional(asked, "stream_options", dict)
        body = api.to_chat(asked)
        is_summary = api is not CHAT and summaries.asks_for_summary(asked, body)
        if is_summary:
            body = summaries.as_prose(body)
        if key is not None:
            _check_key(key, chat)
        elif body.get("seed") is None:
            body["seed"] = secrets.randbits(31)  # A client that asks again expects fresh samples.
        case = case_of(chat, body, id=key, is_summary=is_summary)
        if is_streamed:
            line.stream = api.stream(asked, heading_of(case.id, body))
        outcome = await chat.repeats.decide(case)
        if isinstance(outcome, Undecided):
            raise refusal_for(outcome, case.plan)
        completion = completion_of(outcome, body) | {"usage": await sizes.usage_of(outcome, case.plan, body)}
        if line.stream is None:
            return _json(api.reply(completion, asked))
        return streamed(line.stream.reply(completion | line.stream.heading))

    def _chat(self, model: str | None) -> Chat:
        if len(self._chats) == 1:
            return next(iter(self._chats.values()))
        if model is None or model not in self._chats:
            message = f"There is no council called {model!r:.100}. Use one of: {', '.join(self._chats)}."
            raise Refusal(404, "model_not_found", message, param="model")
        return self._chats[model]


async def _no_websocket(request: Request) -> Response:
    """Codex tries a WebSocket first. On any status but this one, it tries six more times."""
    raise Refusal(426, "no_websocket", "This server has no WebSocket. Send each request with POST.")


def _for_serving(name: str, chat: Chat) -> Chat:
    """A copy that asks failing seats last. It shares their health with the app's own council.

    Its refusals are kept beside its journal, where other workers and the next start find them.
    """
    served = copy.copy(chat)
    served.council = copy.copy(chat.council)
    served.council.plan = for_many(chat.council.plan)
    journal = chat.council.plan.journal
    log = RefusalLog(Path(f"{journal.path}-refusals")) if journal else chat.repeats.log
    served.repeats = replace(chat.repeats, log=log, council=name)
    return served


@contextmanager
def _as_refusals(api: Api) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except ParameterError as error:
        named = ParameterError(api.names.get(error.param, error.param), error.args[1])
        raise Refusal(400, "invalid_parameter", str(named), param=named.param) from None
    except Forgotten:
        message = "The decision of this Idempotency-Key was erased. Use a new key."
        raise Refusal(410, "decision_forgotten", message, param="Idempotency-Key") from None
    except IdInUse:  # Its message quotes the stored request, which may be another client's.
        message = "This Idempotency-Key names another request, or the council has changed. Use a new key."
        raise Refusal(400, "idempotency_key_reused", message, param="Idempotency-Key") from None
    except JournalError as error:
        _LOGGER.error("%s", error)
        raise Refusal(500, "journal_error", "The journal cannot be used. The server's log says why.") from None
    except Exception as error:
        _log_failure(error)
        raise _internal_error() from None


def _internal_error() -> Refusal:
    return Refusal(500, "internal_error", "The server failed. Its log says why.")


def _log_failure(error: Exception) -> None:
    """An exception's message may quote the conversation, so by default only its type and place are logged."""
    if may_log_text():
        _LOGGER.error("A request failed.", exc_info=error)
        return
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    _LOGGER.error("A request raised %s. CONSENSUS_LOG_TEXT=1 logs its message.\n%s", type(error).__qualname__, frames)


def _optional(body: Mapping[str, Any], name: str, kind: type) -> Any:
    if body.get(name) is not None and not isinstance(body[name], kind):
        raise ParameterError(name, f"it must be a {kind.__name__}, or left out.")
    return body.get(name)


def _check_key(key: str, chat: Chat) -> None:
    if not re.fullmatch(r"[!-~][ -~]{0,254}", key):
        raise ParameterError("Idempotency-Key", "use 1 to 255 ASCII characters.")
    if chat.council.plan.journal is None:
        raise ParameterError("Idempotency-Key", "resuming needs a journal. Start the server with --journal FILE.")


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = (
            f"This server offers POST {', '.join(_APIS)}, and GET /v1/models, /health and /metrics. "
            "End the base URL in /v1 for OpenAI's clients, and leave that off for Anthropic's."
        )
        error = Refusal(error.status_code, "unknown_route", message)
    elif not isinstance(error, Refusal):
        error = _internal_error()
    # The SDK obeys x-should-retry. Only a request that has cost nothing yet may be repeated unasked.
    headers = {"retry-after": "1"} if error.status in (408, 429) else {"x-should-retry": "false"}
    if error.status == 408:
        headers["connection"] = "close"
    is_anthropic = "/v1/messages" in request.scope["path"] or "anthropic-version" in request.headers
    return _json((MESSAGES if is_anthropic else CHAT).error(error), _status_for(request, error), headers)


def _status_for(request: Request, refusal: Refusal) -> int:
    """Claude Code answers a 422 by sending the turn up to twelve times, reworded, and each would be a new decision."""
    if refusal.status == 422 and is_claude_code(request.headers):
        return 424
    return refusal.status


def _json(data: object, code: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(data), code, headers, "application/json")
