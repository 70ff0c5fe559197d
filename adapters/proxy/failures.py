"""How a failure reaches the client, and the server's log."""

import json
import logging
import traceback
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import Response

from consensus.adapters.proxy.chat import CHAT
from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.messages import MESSAGES, is_claude_code
from consensus.driver.logs import may_log_text
from consensus.errors import JournalError

GONE = 499  # The client hung up, so nobody reads this status.

_LOGGER = logging.getLogger("uvicorn.error")


def logged(error: Exception) -> Refusal:
    """What the client is told of a failure of the server's own."""
    if isinstance(error, JournalError):
        _LOGGER.error("%s", error)
        return Refusal(500, "journal_error", "The journal cannot be used. The server's log says why.")
    _log_failure(error)
    return _internal_error()


def _internal_error() -> Refusal:
    return Refusal(500, "internal_error", "The server failed. Its log says why.")


def _log_failure(error: Exception) -> None:
    """An exception's message may quote the conversation, so by default only its type and place are logged."""
    if may_log_text():
        _LOGGER.error("A request failed.", exc_info=error)
        return
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    _LOGGER.error("A request raised %s. CONSENSUS_LOG_TEXT=1 logs its message.\n%s", type(error).__qualname__, frames)


async def refuse(request: Request, error: Exception) -> Response:
    if not isinstance(error, Refusal):
        error = _internal_error()
    # The SDK obeys x-should-retry. Only a request that has cost nothing yet may be repeated unasked.
    headers = {"retry-after": "1"} if error.status in (408, 429) else {"x-should-retry": "false"}
    if error.status == 408:
        headers["connection"] = "close"
    is_anthropic = "/v1/messages" in request.scope["path"] or "anthropic-version" in request.headers
    return json_reply((MESSAGES if is_anthropic else CHAT).error(error), _status_for(request, error), headers)


def _status_for(request: Request, refusal: Refusal) -> int:
    """Claude Code answers a 422 by sending the turn up to twelve times, reworded, and each would be a new decision."""
    if refusal.status == 422 and is_claude_code(request.headers):
        return 424
    return refusal.status


def json_reply(data: object, code: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(data), code, headers, "application/json")
