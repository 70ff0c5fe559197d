"""`POST /v1/review`: a guard, for an app in any language. No route settles an ask."""

import json
from collections.abc import Collection
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from consensus.adapters.proxy.councils import ServedCouncils
from consensus.adapters.proxy.door import Door
from consensus.adapters.proxy.failures import json_reply, logged
from consensus.adapters.proxy.guards import Refusal, parsed
from consensus.adapters.proxy.translation import Json
from consensus.council.guard.call import refuse_repeated_keys
from consensus.errors import Forgotten, IdInUse
from consensus.protocols.tools import ToolCall

MAX_ID_CHARS = 255

_OPTIONS = ("messages", "tools", "facts", "id")
_HOW_TO_CALL = 'Give it as {"name": "sql", "arguments": {"query": "SELECT 1"}}, or as an item of OpenAI\'s tool_calls.'


class ReviewRoute:
    def __init__(self, councils: ServedCouncils, door: Door) -> None:
        self._councils = councils
        self._door = door

    async def review(self, request: Request) -> ASGIApp:
        body = await self._door.admit(request)
        return self._door.deciding(request, partial(self._answer, request, body))

    async def _answer(self, request: Request, body: Json) -> Response:
        check_query(request, ["council"])
        _, guard = self._councils.guard(request)
        _check_keys(body, ["call", *_OPTIONS], "The body")
        _check_id(body.get("id"))
        call = _call(body.get("call"))
        try:
            review = await guard.review(call, **{name: body.get(name) for name in _OPTIONS})
        except Forgotten:
            raise Refusal(410, "decision_forgotten", "This id's review was erased. Use a new id.", param="id") from None
        except IdInUse:  # Its message may tell of another client's request.
            message = "This id names another call or conversation, or the guard has changed. Use a new id."
            raise Refusal(409, "id_in_use", message, param="id") from None
        except ValueError as error:
            raise Refusal(400, "invalid_parameter", str(error)) from None
        except Exception as error:
            raise logged(error) from None
        return json_reply(review.to_dict())


def check_query(request: Request, known: Collection[str]) -> None:
    names = [name for name, _ in request.query_params.multi_items()]
    _check_keys(names, known, "The URL")
    if len(set(names)) < len(names):
        raise Refusal(400, "invalid_parameter", "The URL has one parameter twice. Give each once.")


def _check_keys(given: Collection[str], known: Collection[str], where: str) -> None:
    """What is misspelled would be left out of the review."""
    for name in given:
        if name not in known:
            message = f"{where} cannot have {json.dumps(name[:80])}. Use {', '.join(known)}."
            raise Refusal(400, "invalid_parameter", message, param=name[:80])


def _check_id(id: object) -> None:
    if id is not None and (type(id) not in (str, int) or len(str(id)) > MAX_ID_CHARS):
        message = f"id is text of at most {MAX_ID_CHARS} characters, or a whole number."
        raise Refusal(400, "invalid_parameter", message, param="id")


def _call(given: Any) -> ToolCall:
    """The call's own `id` is not the review's, since models repeat theirs."""
    match given:
        case {"function": dict(function)} if given.get("type", "function") == "function":
            _check_keys(given, ["function", "type", "id", "index"], "The call")
            _check_keys(function, ["name", "arguments"], "The call's function")
            given = function
        case dict():
            _check_keys(given, ["name", "arguments", "id"], "The call")
    match given:
        case {"name": str(name), "arguments": dict(arguments)} if name.strip():
            return ToolCall(name, arguments)
        case {"name": str(name), "arguments": str(text)} if name.strip():
            return ToolCall(name, _arguments_in(text))
    raise Refusal(400, "invalid_parameter", f"The call needs a name and arguments. {_HOW_TO_CALL}", param="call")


def _arguments_in(text: str) -> Json:
    try:
        arguments = parsed(bytearray(text.encode(errors="backslashreplace")))
        json.loads(text, object_pairs_hook=refuse_repeated_keys)
    except (Refusal, ValueError):
        message = f"The call's arguments are not one JSON object, with each key once. {_HOW_TO_CALL}"
        raise Refusal(400, "invalid_parameter", message, param="call") from None
    return arguments
