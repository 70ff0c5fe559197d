"""OpenAI's Responses API, as a translation. Nothing is stored, so each request brings the whole conversation."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.responses_calls import call_item
from consensus.adapters.proxy.responses_history import (
    SUMMARY_MARK,
    TRIGGER,
    WHOLE,
    is_compaction,
    items_of,
    lasting,
    messages_of,
)
from consensus.adapters.proxy.responses_tools import OfferedTools, is_codex
from consensus.adapters.proxy.translation import (
    Api,
    Json,
    Stream,
    check_empty,
    named_events,
    openai_error,
    refused,
    taken,
)
from consensus.protocols.tools import ParameterError

# These change nothing in the answer. The chat-completions parameters that do not are dropped by `Chat`.
_IGNORED = ("stream_options", "truncation", "max_tool_calls", "client_metadata", "context_management")
_STORED = ("previous_response_id", "conversation", "prompt")


def to_chat(request: Json) -> Json:
    body = {name: value for name, value in request.items() if name not in (*_IGNORED, "input", "tools")}
    if name := next((name for name in _STORED if body.get(name) is not None), None):
        raise ParameterError(name, f"it names something stored. {WHOLE}.")
    if taken(body, "background", bool):
        raise refused("background", "value", True)
    if "message.output_text.logprobs" in taken(body, "include", list):
        raise refused("include", "item", "message.output_text.logprobs")
    reasoning, text = _settings(body, items_of(request))
    tools = OfferedTools(request, items_of(request))
    translated = {
        "messages": messages_of(taken(body, "instructions", str), request, tools),
        "max_tokens": body.pop("max_output_tokens", None),
        "reasoning_effort": reasoning.get("effort"),
    }
    of_the_reply = {
        "tools": tools.functions() or None,
        "tool_choice": tools.choice(body.pop("tool_choice", None)),
        "verbosity": text.pop("verbosity", None),
        "response_format": _format(text.pop("format", None)),
    }
    check_empty("text", text)
    if not is_compaction(request):
        translated |= of_the_reply
    return body | {name: value for name, value in translated.items() if value is not None}


def _settings(body: Json, items: list[Any]) -> tuple[Json, Json]:
    """`reasoning` and `text`, as the conversation's updates leave them."""
    reasoning, text = dict(taken(body, "reasoning", dict)), dict(taken(body, "text", dict))
    for item in items:
        if isinstance(item, dict) and item.get("type") == "configuration_update":
            update = dict(item)
            reasoning |= taken(update, "reasoning", dict)
            text |= taken(update, "text", dict)
    return reasoning, text


def _format(wanted: Any) -> Any:
    match wanted:
        case {"type": "json_schema", **named}:
            return {"type": "json_schema", "json_schema": named}
    return wanted


def reply(completion: Json, request: Json) -> Json:
    usage = completion["usage"]
    return {
        **_response(completion, request),
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in _output(completion, request)],
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage["total_tokens"],
        },
        "consensus": completion["consensus"],
    }


def _output(completion: Json, request: Json) -> Iterator[Json]:
    message, mark = completion["choices"][0]["message"], _mark(completion)
    if is_compaction(request):
        yield {"type": "compaction", "id": f"cmp_{mark}", "encrypted_content": SUMMARY_MARK + message["content"]}
    elif message.get("tool_calls"):
        tools = OfferedTools(request, items_of(request))
        for place, call in enumerate(message["tool_calls"]):
            prefix, item = call_item(tools[call["function"]["name"]], call["function"]["arguments"])
            yield {**item, "id": f"{prefix}_{mark}{place}", "call_id": call["id"]}
    else:
        said = {"type": "output_text", "text": message["content"], "annotations": [], "logprobs": []}
        yield {"type": "message", "id": f"msg_{mark}", "role": "assistant", "content": [said]}


def _mark(heading: Json) -> str:
    return sha256(heading["id"].encode()).hexdigest()[:32]


def _response(heading: Json, request: Json) -> Json:
    """The fields that are known before the turn is decided."""
    defaults = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "metadata": {}}
    echoed = ("instructions", "temperature", "top_p", "max_output_tokens", *defaults)
    return {
        "id": f"resp_{_mark(heading)}",
        "object": "response",
        "created_at": heading["created"],
        "model": heading["model"],
        "error": None,
        "incomplete_details": None,
        "store": False,
        **{name: defaults.get(name) if request.get(name) is None else request[name] for name in echoed},
    }


class _ResponseStream(Stream):
    _sent = 0

    @property
    def takes_every_error(self) -> bool:
        """Codex ignores x-should-retry. It would pay for six decisions after a 422, and thirty after a 503."""
        return is_codex(self.request)

    def ping(self) -> bytes:
        """A true event, since Codex counts no comment as a sign of life."""
        return self._numbered([("response.in_progress", {"response": self._unfinished()})])

    def reply(self, completion: Json) -> bytes:
        events = _events(reply(completion, self.request))
        return self.ping() + self._numbered((f"response.{kind}", event) for kind, event in events)

    def error(self, refusal: Refusal) -> bytes:
        """OpenAI's SDKs raise on the first event. Codex reads the second, and retries unless it knows the code."""
        error = refusal.error
        code = error["code"] if error["code"] == "context_length_exceeded" else "invalid_prompt"
        failed = self._unfinished() | {"status": "failed", "error": {"code": code, "message": error["message"]}}
        told = {name: error[name] for name in ("code", "message", "param")}
        return self._numbered([("error", told | openai_error(refusal)), ("response.failed", {"response": failed})])

    def _numbered(self, events: Iterable[tuple[str, Json]]) -> bytes:
        opening = [] if self._sent else [("response.created", {"response": self._unfinished()})]
        places = enumerate([*opening, *events], self._sent)
        numbered = [{"type": kind, "sequence_number": at, **event} for at, (kind, event) in places]
        self._sent += len(numbered)
        return named_events(numbered)

    def _unfinished(self) -> Json:
        return _response(self.heading, self.request) | {"status": "in_progress", "output": [], "usage": None}


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    for place, item in enumerate(response["output"]):
        empty, filling = _in_steps(item)
        yield "output_item.added", {"output_index": place, "item": item | empty | {"status": "in_progress"}}
        for kind, event in filling:
            yield kind, {"output_index": place, "item_id": item["id"], **event}
        yield "output_item.done", {"output_index": place, "item": item}
    yield "completed", {"response": response}


def _in_steps(item: Json) -> tuple[Json, list[tuple[str, Json]]]:
    """The fields of an item that start empty, and the events that fill them. Other kinds of item come whole."""
    match item:
        case {"type": "function_call", "name": name, "arguments": arguments}:
            return {"arguments": ""}, [
                ("function_call_arguments.delta", {"delta": arguments}),
                ("function_call_arguments.done", {"name": name, "arguments": arguments}),
            ]
        case {"type": "custom_tool_call", "input": text}:
            return {"input": ""}, [
                ("custom_tool_call_input.delta", {"delta": text}),
                ("custom_tool_call_input.done", {"input": text}),
            ]
        case {"type": "message", "content": [part]}:
            first = {"content_index": 0}
            return {"content": []}, [
                ("content_part.added", {**first, "part": {**part, "text": ""}}),
                ("output_text.delta", {**first, "delta": part["text"], "logprobs": []}),
                ("output_text.done", {**first, "text": part["text"], "logprobs": []}),
                ("content_part.done", {**first, "part": part}),
            ]
    return {}, []


def _compaction_to_chat(request: Json) -> Json:
    if request.get("stream"):
        raise refused("stream", "value", True)
    return to_chat(request | {"input": [*items_of(request), TRIGGER]})


def _compacted(completion: Json, request: Json) -> Json:
    """Its `output` replaces the conversation."""
    response = reply(completion, request | {"input": [TRIGGER]})
    same = {name: response[name] for name in ("id", "created_at", "usage", "consensus")}
    return same | {"object": "response.compaction", "output": [*lasting(request), *response["output"]]}


_NAMES = {
    "messages": "input",
    "max_tokens": "max_output_tokens",
    "response_format": "text.format",
    "verbosity": "text.verbosity",
    "reasoning_effort": "reasoning.effort",
}
RESPONSES = Api(to_chat, reply, _ResponseStream, openai_error, _NAMES)
COMPACT = RESPONSES._replace(to_chat=_compaction_to_chat, reply=_compacted)
