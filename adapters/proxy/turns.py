"""The routes on which a council is a model."""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from consensus.adapters import sizes
from consensus.adapters.completion import case_of, completion_of, heading_of
from consensus.adapters.proxy import messages, summaries
from consensus.adapters.proxy.chat import CHAT
from consensus.adapters.proxy.client_line import ClientLine, streamed
from consensus.adapters.proxy.councils import ServedCouncils
from consensus.adapters.proxy.door import Door
from consensus.adapters.proxy.failures import GONE, json_reply, logged, refuse
from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.messages import FOR_CLAUDE_CODE, MESSAGES, is_claude_code
from consensus.adapters.proxy.responses import RESPONSES
from consensus.adapters.proxy.translation import Api, Json
from consensus.adapters.proxy.undecided import refusal_for
from consensus.errors import Forgotten, IdInUse
from consensus.outcome import Undecided
from consensus.protocols.tools import Chat, ParameterError


class ModelRoutes:
    def __init__(self, councils: ServedCouncils, door: Door) -> None:
        self._councils = councils
        self._door = door

    async def models(self, request: Request) -> Response:
        self._door.check(request)
        model = {"object": "model", "created": 0, "owned_by": "consensus"}
        if name := request.path_params.get("name"):
            self._councils.chat(name)
            return json_reply({"id": name, **model})
        listing = {"object": "list", "data": [{"id": name, **model} for name in self._councils.chats]}
        if "client_version" in request.query_params:
            listing["models"] = []  # Codex's own form. With none in it, Codex keeps the models that it knows.
        return json_reply(listing)

    async def count_message_tokens(self, request: Request) -> Response:
        return json_reply({"input_tokens": await self._count(request, MESSAGES, messages.translated)})

    async def count_response_tokens(self, request: Request) -> Response:
        tokens = await self._count(request, RESPONSES, RESPONSES.to_chat)
        return json_reply({"object": "response.input_tokens", "input_tokens": tokens})

    async def _count(self, request: Request, api: Api, to_chat: Callable[[Json], Json]) -> int:
        body = await self._door.admit(request)
        with self._door.taking_room(), _as_refusals(api):
            self._councils.chat(_optional(body, "model", str))
            return await sizes.estimate(to_chat(body))

    async def turn(self, api: Api, request: Request) -> ASGIApp:
        if api is MESSAGES and is_claude_code(request.headers):
            api = FOR_CLAUDE_CODE
        return partial(self._respond, api, request, await self._door.admit(request))

    async def _respond(
        self, api: Api, request: Request, body: Json, scope: Scope, receive: Receive, send: Send
    ) -> None:
        line = ClientLine(scope, receive, send)
        with self._door.taking_room():
            response = await line.while_connected(partial(self._answer_or_refuse, api, request, body, line))
        await line.finish(response or Response(status_code=GONE))

    async def _answer_or_refuse(self, api: Api, request: Request, body: Json, line: ClientLine) -> Response:
        try:
            with _as_refusals(api):
                return await self._answer(api, body, request.headers.get("idempotency-key"), line)
        except Refusal as refusal:
            if line.stream and (line.has_begun or line.stream.takes_every_error):
                return streamed(line.stream.error(refusal))
            return await refuse(request, refusal)

    async def _answer(self, api: Api, asked: Json, key: str | None, line: ClientLine) -> Response:
        """Even a stream holds only pings until the outcome, so that no client acts on half an answer."""
        chat, is_streamed = self._councils.chat(_optional(asked, "model", str)), _optional(asked, "stream", bool)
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
            return json_reply(api.reply(completion, asked))
        return streamed(line.stream.reply(completion | line.stream.heading))


async def no_websocket(request: Request) -> Response:
    """Codex tries a WebSocket first. On any status but this one, it tries six more times."""
    raise Refusal(426, "no_websocket", "This server has no WebSocket. Send each request with POST.")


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
    except Exception as error:
        raise logged(error) from None


def _optional(body: Mapping[str, Any], name: str, kind: type) -> Any:
    if body.get(name) is not None and not isinstance(body[name], kind):
        raise ParameterError(name, f"it must be a {kind.__name__}, or left out.")
    return body.get(name)


def _check_key(key: str, chat: Chat) -> None:
    if not re.fullmatch(r"[!-~][ -~]{0,254}", key):
        raise ParameterError("Idempotency-Key", "use 1 to 255 ASCII characters.")
    if chat.council.plan.journal is None:
        raise ParameterError("Idempotency-Key", "resuming needs a journal. Start the server with --journal FILE.")
