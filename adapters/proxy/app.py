"""The app: which route leads where."""

import re
from collections.abc import Mapping
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from consensus.adapters.proxy.chat import CHAT
from consensus.adapters.proxy.councils import UNNAMED, ServedCouncils
from consensus.adapters.proxy.door import Door
from consensus.adapters.proxy.failures import refuse
from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.hooks.clients import CLAUDE_CODE, CODEX
from consensus.adapters.proxy.hooks.routes import HookRoutes
from consensus.adapters.proxy.messages import MESSAGES
from consensus.adapters.proxy.monitoring import MonitoringRoutes
from consensus.adapters.proxy.responses import COMPACT, RESPONSES
from consensus.adapters.proxy.reviews import ReviewRoute
from consensus.adapters.proxy.turns import ModelRoutes, no_websocket
from consensus.council.guard.guard import Guard
from consensus.protocols.tools import Chat

MAX_DECISIONS = 256

_APIS = {
    "/v1/chat/completions": CHAT,
    "/v1/responses": RESPONSES,
    "/v1/responses/compact": COMPACT,
    "/v1/messages": MESSAGES,
}
_HOOKS = {"/v1/hooks/claude-code": CLAUDE_CODE, "/v1/hooks/codex": CODEX}
_REVIEW = "/v1/review"


def create_app(
    chats: Chat | Guard | Mapping[str, Chat | Guard],
    *,
    guards: Guard | Mapping[str, Guard] | None = None,
    token: str | None = None,
    max_decisions: int = MAX_DECISIONS,
) -> Starlette:
    """An ASGI app. A `Chat` is served as a model, and a `Guard` on `/v1/review` and the hooks.

    For a council that is both, give its guard in `guards`, under the same name. Among several councils, a request
    picks one by its `model`, or by `?council=` for a guard. A single chat answers to any name.

    Without a `token` the app trusts whoever can reach it, so bind it to loopback only.
    """
    councils = _councils(chats, guards)
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise ValueError("A token must be ASCII text without spaces. Make one with: openssl rand -hex 24")
    if max_decisions < 1:
        raise ValueError(f"max_decisions must be 1 or more; got {max_decisions}.")
    app = Starlette(
        routes=_routes(councils, Door(token, max_decisions)),
        exception_handlers={Refusal: refuse, HTTPException: _unknown_route, Exception: refuse},
    )
    plans = [*councils.chat_plans.values(), *councils.guard_plans.values()]
    app.state.deadline = max(plan.longest_deadline for plan in plans)
    return app


def _councils(
    given: Chat | Guard | Mapping[str, Chat | Guard], beside: Guard | Mapping[str, Guard] | None
) -> ServedCouncils:
    named = dict(given) if isinstance(given, Mapping) else {UNNAMED: given}
    chats = {name: chat for name, chat in named.items() if isinstance(chat, Chat)}
    guards = {name: guard for name, guard in named.items() if isinstance(guard, Guard)}
    if len(chats) + len(guards) < len(named) or not (named or beside):
        raise ValueError("The proxy serves a Chat(council), a Guard(seats), or a mapping from names to them.")
    if isinstance(beside, Guard) and len(chats) == 1:
        beside = dict.fromkeys(chats, beside)
    if beside is None:
        return ServedCouncils(chats, guards)
    if not isinstance(beside, Mapping) or not all(isinstance(guard, Guard) for guard in beside.values()):
        raise ValueError("guards is a Guard beside a single chat, or else a mapping from councils' names to guards.")
    if twice := guards.keys() & beside.keys():
        raise ValueError(f"The council {min(twice)} is given two guards. Leave one out, or name it otherwise.")
    return ServedCouncils(chats, {**guards, **beside})


def _routes(councils: ServedCouncils, door: Door) -> list[Route]:
    model = ModelRoutes(councils, door)
    hooks = HookRoutes(councils, door)
    monitoring = MonitoringRoutes(councils, door)
    return [
        *(Route(path, partial(model.turn, api), methods=["POST"]) for path, api in _APIS.items()),
        Route("/v1/responses", no_websocket),
        Route("/v1/messages/count_tokens", model.count_message_tokens, methods=["POST"]),
        Route("/v1/responses/input_tokens", model.count_response_tokens, methods=["POST"]),
        Route("/v1/models", model.models),
        Route("/v1/models/{name:path}", model.models),
        Route(_REVIEW, ReviewRoute(councils, door).review, methods=["POST"]),
        *(Route(path, partial(hooks.hook, client), methods=["POST"]) for path, client in _HOOKS.items()),
        Route("/health", monitoring.health),
        Route("/metrics", monitoring.metrics),
    ]


async def _unknown_route(request: Request, error: Exception) -> Response:
    message = (
        f"This server offers POST {', '.join([*_APIS, _REVIEW, *_HOOKS])}, and GET /v1/models, /health and /metrics. "
        "End the base URL in /v1 for OpenAI's clients, and leave that off for Anthropic's."
    )
    status = error.status_code if isinstance(error, HTTPException) else 404
    return await refuse(request, Refusal(status, "unknown_route", message))
