"""A council behind the chat-completions wire format, with no server. The proxy and the framework adapters share it."""

import json
import time
from collections.abc import Mapping
from typing import Any

from consensus.council.chat.turn import TurnCase
from consensus.outcome import Decided
from consensus.protocols.tools import Chat, ParameterError, Turn, summary

_TRANSPORT = ("model", "messages", "stream", "stream_options")


def case_of(chat: Chat, body: Mapping[str, Any], *, id: str | None, is_summary: bool = False) -> TurnCase:
    if not isinstance(body.get("messages"), list):
        raise ParameterError("messages", "give a list, such as [{'role': 'user', 'content': '...'}].")
    parameters = {name: value for name, value in body.items() if name not in _TRANSPORT}
    return chat.case(body["messages"], parameters, id=id, is_summary=is_summary)


def heading_of(id: str, body: Mapping[str, Any]) -> dict[str, Any]:
    """What is known of a completion before its turn is decided."""
    return {"id": f"chatcmpl-{id}", "created": int(time.time()), "model": body.get("model") or "council"}


def completion_of(outcome: Decided[Turn], body: Mapping[str, Any]) -> dict[str, Any]:
    turn, usage = outcome.value, outcome.usage
    message, ending = turn.message() | {"refusal": None}, "tool_calls" if turn.tool_calls else "stop"
    return {
        **heading_of(outcome.id, body),
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.tokens,
        },
        "consensus": summary(outcome),
    }


def chunks(completion: Mapping[str, Any], *, include_usage: bool) -> list[dict[str, Any]]:
    """A finished completion as the chunks of a stream."""
    (choice,) = completion["choices"]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": place, **call} for place, call in enumerate(delta["tool_calls"])]
    frame = {name: completion[name] for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    return [
        {**frame, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {**frame, "choices": [ending], "consensus": completion["consensus"]},
        *([{**frame, "choices": [], "usage": completion["usage"]}] if include_usage else []),
    ]


def event_stream(completion: Mapping[str, Any], *, include_usage: bool) -> bytes:
    events = [*map(json.dumps, chunks(completion, include_usage=include_usage)), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events).encode()
