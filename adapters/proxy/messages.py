"""Anthropic's Messages API, as a translation."""

import json
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import dropwhile
from typing import Any

from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.messages_blocks import chat_messages
from consensus.adapters.proxy.messages_tools import ToolShelf, seats_name
from consensus.adapters.proxy.summaries import PREFACE
from consensus.adapters.proxy.translation import Api, Json, Stream, check_empty, named_events, refused, taken
from consensus.council.guard.blind import FROM_TOOL
from consensus.protocols.tools import ParameterError

# These change nothing in the answer. The chat-completions parameters that do not are dropped by `Chat`.
_IGNORED = ("cache_control", "speed", "diagnostics", "context_management", "fallbacks", "fallback_credit_token")
_EFFORT_BY_BUDGET = ((4_000, "low"), (16_000, "medium"))
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    429: "rate_limit_error",
    500: "api_error",
    503: "api_error",
}


def to_chat(request: Json) -> Json:
    body = translated(request)
    if request["messages"][-1]["role"] == "assistant":
        raise ParameterError("messages", "a council cannot continue the assistant's words. End with the user's.")
    return body


def _claude_codes_to_chat(request: Json) -> Json:
    """It passes on what a sub-agent or a background command said as the system's words, which blind seats trust."""
    body = to_chat(request)
    for message in dropwhile(_precedes_any_work, body["messages"]):
        if message["role"] == "system":
            message[FROM_TOOL] = True
    return body


def _precedes_any_work(message: Json) -> bool:
    """A summary stands for earlier replies, and the files that they read may follow it."""
    is_summary = message.get(FROM_TOOL) and str(message["content"]).startswith(PREFACE)
    return message["role"] != "assistant" and not is_summary


def translated(request: Json) -> Json:
    """Also of a conversation that can only be counted."""
    if request.get("thread"):  # Given this code, the SDK sends the whole conversation from now on.
        problem = "thread: this server stores no conversations. Send the whole of it, without a thread."
        details = {"error_code": "thread_unsupported_request"}
        raise Refusal(400, "invalid_parameter", problem, param="thread", details=details)
    body = {name: value for name, value in request.items() if name not in _IGNORED}
    output, choice = dict(taken(body, "output_config", dict)), taken(body, "tool_choice", dict)
    effort, thinking = output.pop("effort", None), _effort(taken(body, "thinking", dict))
    output.pop("task_budget", None)  # Advice to Anthropic's models, which nothing enforces.
    messages = taken(body, "messages", list)
    taken(body, "tools", list)
    renamed = {
        "messages": chat_messages(body.pop("system", None), messages),
        "tools": ToolShelf(request).functions() or None,
        "tool_choice": _tool_choice(choice),
        "parallel_tool_calls": False if choice.get("disable_parallel_tool_use") else None,
        "stop": taken(body, "stop_sequences", list) or None,
        "reasoning_effort": _latest_effort(messages) or effort or thinking,
        "response_format": _format(output.pop("format", None) or body.pop("output_format", None)),
    }
    check_empty("output_config", output)
    return body | {name: value for name, value in renamed.items() if value is not None}


def _tool_choice(choice: Json) -> Any:
    match choice:
        case {"type": "auto" | "none" | "any" as kind}:
            return "required" if kind == "any" else kind
        case {"type": "tool", "name": str(name)}:
            return {"type": "function", "function": {"name": seats_name(name)}}
    if choice:
        raise refused("tool_choice", "choice", choice)
    return None


def _latest_effort(messages: list[Any]) -> Any:
    """A client changes the effort by a system message, so as not to spoil the provider's cache."""
    for message in reversed(messages):
        match message:
            case {"role": "system", "output_config": {"effort": effort}} if effort:
                return effort
    return None


def _effort(thinking: Json) -> str | None:
    """Without a budget, each seat thinks as it was set up to."""
    if not isinstance(budget := thinking.get("budget_tokens"), int):
        return None
    return next((effort for most, effort in _EFFORT_BY_BUDGET if budget <= most), "high")


def _format(wanted: object) -> Json | None:
    match wanted:
        case None:
            return None
        case {"type": "json_schema", "schema": dict(schema)}:
            return {"type": "json_schema", "json_schema": {"name": schema.get("title") or "output", "schema": schema}}
    raise refused("output_config.format", "format", wanted)


def reply(completion: Json, request: Json) -> Json:
    message, usage = completion["choices"][0]["message"], completion["usage"]
    names = ToolShelf(request).clients_names()
    calls = [
        {
            "type": "tool_use",
            "id": it["id"],
            "name": names[it["function"]["name"]],
            "input": json.loads(it["function"]["arguments"]),
        }
        for it in message.get("tool_calls", ())
    ]
    return {
        **_begun(completion),
        "content": calls or [{"type": "text", "text": message["content"]}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "cache_creation_input_tokens": 0,  # Clients add these two to the input, which holds them already.
            "cache_read_input_tokens": 0,
            "output_tokens": usage["completion_tokens"],
        },
        "consensus": completion["consensus"],
    }


def _begun(heading: Json) -> Json:
    return {
        "id": f"msg_{sha256(heading['id'].encode()).hexdigest()[:32]}",
        "type": "message",
        "role": "assistant",
        "model": heading["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


class _MessageStream(Stream):
    """`message_start` waits for the outcome, since it is the one event whose extra fields the SDKs keep."""

    def ping(self) -> bytes:
        return named_events([{"type": "ping"}])

    def reply(self, completion: Json) -> bytes:
        return named_events(_events(reply(completion, self.request)))

    def error(self, refusal: Refusal) -> bytes:
        return named_events([error(refusal)])


class _ClaudeCodeStream(_MessageStream):
    """Claude Code gives up after ten minutes of pings, but not on a message that keeps being added to."""

    _has_begun = False

    def ping(self) -> bytes:
        start = [] if self._has_begun else [{"type": "message_start", "message": _begun(self.heading)}]
        self._has_begun = True
        nothing = {"delta": {"stop_reason": None, "stop_sequence": None}, "usage": {"output_tokens": 0}}
        return named_events([*start, {"type": "ping"}, {"type": "message_delta", **nothing}])

    def reply(self, completion: Json) -> bytes:
        if not self._has_begun:
            return super().reply(completion)
        _, *blocks, ending, stop = _events(reply(completion, self.request))
        return named_events([*blocks, ending | {"consensus": completion["consensus"]}, stop])


def is_claude_code(headers: Mapping[str, str]) -> bool:
    return headers.get("user-agent", "").startswith("claude-cli/")


def _events(message: Json) -> Iterator[Json]:
    unwritten = {**message["usage"], "output_tokens": 0}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": unwritten}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = (
                {**block, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def error(refusal: Refusal) -> Json:
    """Claude Code searches the outer `message` for phrases that it acts on, or all of the body if there is none."""
    kind = _ERRORS.get(refusal.status, "invalid_request_error")
    return {"type": "error", "message": refusal.error["message"], "error": {**refusal.error, "type": kind}}


_NAMES = {
    "stop": "stop_sequences",
    "response_format": "output_config.format",
    "reasoning_effort": "output_config.effort",
}
MESSAGES = Api(to_chat, reply, _MessageStream, error, _NAMES)
FOR_CLAUDE_CODE = MESSAGES._replace(to_chat=_claude_codes_to_chat, stream=_ClaudeCodeStream)
