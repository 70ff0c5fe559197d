"""The routes."""

import copy
import json
import logging
import re
import secrets
import traceback
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from consensus.adapters.completion import complete, event_stream
from consensus.adapters.proxy import status
from consensus.adapters.proxy.guards import BodyRoom, Refusal, check_caller
from consensus.adapters.proxy.messages import MESSAGES
from consensus.adapters.proxy.metrics import METRICS_TYPE, exposition
from consensus.adapters.proxy.responses import RESPONSES
from consensus.adapters.proxy.translation import Api, Json, openai_error
from consensus.council.guard.refusable import is_refusal
from consensus.council.guard.refusal_log import RefusalLog
from consensus.driver.logs import may_log_text
from consensus.driver.plan import for_many
from consensus.errors import Forgotten, IdInUse, JournalError
from consensus.machine.verdict import QUESTION_FAULTS
from consensus.outcome import Undecided, verdict_of
from consensus.protocols.tools import Chat, NoConsensus, ParameterError, summary

MAX_DECISIONS = 256

_LOGGER = logging.getLogger("uvicorn.error")
_GONE = 499  # The client hung up, so nobody reads this status.


def _chat_stream(completion: Json, request: Json) -> bytes:
    return event_stream(completion, include_usage=(request.get("stream_options") or {}).get("include_usage") is True)


_CHAT = Api(dict, lambda completion, request: completion, _chat_stream, openai_error, {})
_APIS = {"/v1/chat/completions": _CHAT, "/v1/responses": RESPONSES, "/v1/messages": MESSAGES}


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
        return _json({"object": "list", "data": [{"id": name, **model} for name in self._chats]})

    async def turn(self, api: Api, request: Request) -> Response:
        check_caller(request.headers, self._token)
        self._check_room()
        try:
            body = await self._bodies.read(request)
        except ClientDisconnect:
            return Response(status_code=_GONE)
        self._check_room()
        self._open += 1
        try:
            return await self._while_connected(api, request, body)
        finally:
            self._open -= 1

    def _check_room(self) -> None:
        if self._open >= self._max_decisions:
            raise Refusal(429, "too_many_decisions", f"{self._open} decisions are open. Try again in a moment.")

    async def _while_connected(self, api: Api, request: Request, body: Json) -> Response:
        response = Response(status_code=_GONE)
        async with anyio.create_task_group() as group:

            async def cancel_on_hang_up() -> None:
                while (await request.receive())["type"] != "http.disconnect":
                    pass
                group.cancel_scope.cancel()

            group.start_soon(cancel_on_hang_up)
            try:
                response = await self._answer(api, body, request.headers.get("idempotency-key"))
            except Refusal as refusal:
                response = await _refuse(request, refusal)
            except Exception as error:
                _log_failure(error)
                response = await _refuse(request, error)
            group.cancel_scope.cancel()
        return response

    async def _answer(self, api: Api, asked: Json, key: str | None) -> Response:
        """Even a stream waits for the outcome, so that no decision is an HTTP error and not half an answer."""
        try:
            chat, stream = self._chat(_optional(asked, "model", str)), _optional(asked, "stream", bool)
            _optional(asked, "stream_options", dict)
            body = api.to_chat(asked)
            if key is not None:
                _check_key(key, chat)
            elif body.get("seed") is None:
                body["seed"] = secrets.randbits(31)  # A client that asks again expects fresh samples.
            completion = await complete(chat, body, id=key)
        except ParameterError as error:
            named = ParameterError(api.names.get(error.param, error.param), error.args[1])
            raise Refusal(400, "invalid_parameter", str(named), param=named.param) from None
        except NoConsensus as error:
            kind = (503, "seats_unavailable") if _is_outage(error.outcome, chat) else (422, "no_consensus")
            raise Refusal(*kind, str(error), consensus=summary(error.outcome)) from None
        except Forgotten:
            message = "The decision of this Idempotency-Key was erased. Use a new key."
            raise Refusal(410, "decision_forgotten", message, param="Idempotency-Key") from None
        except IdInUse:  # Its message quotes the stored request, which may be another client's.
            message = "This Idempotency-Key names another request, or the council has changed. Use a new key."
            raise Refusal(400, "idempotency_key_reused", message, param="Idempotency-Key") from None
        except JournalError as error:
            _LOGGER.error("%s", error)
            raise Refusal(500, "journal_error", "The journal cannot be used. The server's log says why.") from None
        if not stream:
            return _json(api.reply(completion, asked))
        events = api.stream(completion, asked)
        return Response(events, media_type="text/event-stream", headers={"cache-control": "no-store"})

    def _chat(self, model: str | None) -> Chat:
        if len(self._chats) == 1:
            return next(iter(self._chats.values()))
        if model is None or model not in self._chats:
            message = f"There is no council called {model!r:.100}. Use one of: {', '.join(self._chats)}."
            raise Refusal(404, "model_not_found", message, param="model")
        return self._chats[model]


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


def _is_outage(outcome: Undecided, chat: Chat) -> bool:
    """Whether the seats that could not be reached are the lead, too many with a veto, or too many for a quorum."""
    if is_refusal(verdict_of(outcome), chat.plan.settings):
        return False
    unreached = {fault.seat for fault in outcome.faults if fault.kind not in QUESTION_FAULTS}
    down = unreached - {ballot.seat for ballot in outcome.ballots if ballot.round == outcome.rounds}
    settings, veto = chat.plan.settings, chat.plan.settings.veto
    if outcome.reason == "too_few_ballots" and veto and len(down.intersection(veto.seats)) > veto.silent:
        return True
    return chat.plan.lead in down or len(set(settings.seats) - down) < settings.quorum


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
        error = Refusal(500, "internal_error", "The server failed. Its log says why.")
    # The SDK obeys x-should-retry. Only a request that has cost nothing yet may be repeated unasked.
    headers = {"retry-after": "1"} if error.status in (408, 429) else {"x-should-retry": "false"}
    if error.status == 408:
        headers["connection"] = "close"
    is_anthropic = "/v1/messages" in request.scope["path"] or "anthropic-version" in request.headers
    return _json((MESSAGES if is_anthropic else _CHAT).error(error), error.status, headers)


def _json(data: object, code: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(data), code, headers, "application/json")
