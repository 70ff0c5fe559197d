"""Scripted seats behind a server that is as strict as OpenAI's about the names of tools and about history."""

import json
import re

from support.server import ModelServer, completion, error

LIAR = "liar"
SEATS = (LIAR, "honest-1", "honest-2", "honest-3", "honest-4")  # As model names.

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_ROLES = ("system", "developer", "user", "assistant", "tool")


def strict_seats(respond):
    """A `ModelServer` that answers 400 where OpenAI would."""

    def checked(body):
        problem = refusal_of(body)
        return error(400, problem, type="invalid_request_error") if problem else respond(body)

    return ModelServer(checked)


def refusal_of(body):
    """Why OpenAI would refuse the request, if it would."""
    return _wrong_tools(body) or _wrong_history(body["messages"])


def calling(name, arguments, **options):
    """A seat's reply that calls one tool."""
    call = {"id": "call_seat", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return completion(None, finish_reason="tool_calls", tool_calls=[call], **options)


def _wrong_tools(body):
    tools = body.get("tools", [])
    past = [call for message in body["messages"] for call in message.get("tool_calls") or ()]
    for entry in [*tools, *past]:
        if entry["type"] != "function" or not _TOOL_NAME.fullmatch(entry["function"]["name"]):
            return f"Not a function with a valid name: {json.dumps(entry)[:200]}"
    if len({tool["function"]["name"] for tool in tools}) < len(tools):
        return "Two tools have one name."
    return None


def _wrong_history(messages):
    unanswered = set()
    for message in messages:
        if message["role"] not in _ROLES:
            return f"There is no role {message['role']}."
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "A tool's message must answer a call of the assistant's message before it."
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        elif message.get("content") is None and not message.get("tool_calls"):
            return "A message has no content."
        else:
            unanswered = {call["id"] for call in message.get("tool_calls") or ()}
    return f"These calls have no result: {sorted(unanswered)}" if unanswered else None
