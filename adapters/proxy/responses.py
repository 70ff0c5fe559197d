"""OpenAI's Responses API, as a translation. Nothing is stored, so each request brings the whole conversation."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.translation import (
    Api,
    Conversation,
    Json,
    Stream,
    check_empty,
    named_events,
    openai_error,
    refused,
    taken,
    tool_call,
)
from consensus.protocols.tools import ParameterError

# These change nothing in the answer. The chat-completions parameters that do not are dropped by `Chat`.
_IGNORED = ("stream_options", "truncation", "max_tool_calls", "client_metadata", "context_management")
_STORED = ("previous_response_id", "conversation", "prompt")
_WHOLE = "This server stores no responses. Send the whole conversation as input, as most clients do with store=false"


def to_chat(request: Json) -> Json:
    body = {name: value for name, value in request.items() if name not in _IGNORED}
    if name := next((name for name in _STORED if body.get(name) is not None), None):
        raise ParameterError(name, f"it names something stored. {_WHOLE}.")
    if taken(body, "background", bool):
        raise refused("background", "value", True)
    if "message.output_text.logprobs" in taken(body, "include", list):
        raise refused("include", "item", "message.output_text.logprobs")
    reasoning, text = dict(taken(body, "reasoning", dict)), dict(taken(body, "text", dict))
    translated = {
        "messages": _messages(taken(body, "instructions", str), body.pop("input", None)),
        "tools": [_tool(tool) for tool in taken(body, "tools", list)] or None,
        "tool_choice": _tool_choice(body.pop("tool_choice", None)),
        "max_tokens": body.pop("max_output_tokens", None),
        "reasoning_effort": reasoning.get("effort"),
        "verbosity": text.pop("verbosity", None),
        "response_format": _format(text.pop("format", None)),
    }
    check_empty("text", text)
    return body | {name: value for name, value in translated.items() if value is not None}


def _messages(instructions: str, given: object) -> list[Json]:
    if not isinstance(given, str | list) or not given:
        raise ParameterError("input", "give text, or a list such as [{'role': 'user', 'content': '...'}].")
    conversation = Conversation()
    conversation.add("system", _parts(instructions))
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        match item:
            case {"type": "function_call", "call_id": str(id), "name": str(name), "arguments": str(arguments)}:
                conversation.add_call(tool_call(id, name, arguments))
            case {"type": "function_call_output", "call_id": str(id), "output": output}:
                conversation.add_result(id, _parts(output))
            case {"type": "reasoning"}:
                pass  # Another model's, and of no use to a seat.
            case {"role": "user" | "assistant" | "system" | "developer" as role, "content": content}:
                conversation.add(role, _parts(content))
            case {"type": "item_reference"}:
                raise ParameterError("input", f"an item_reference names something stored. {_WHOLE}.")
            case _:
                raise refused("input", "item", item)
    return conversation.messages()


def _parts(content: object) -> list[Json]:
    if isinstance(content, list):
        return list(map(_part, content))
    return [_part({"type": "input_text", "text": content})] if content else []


def _part(part: object) -> Json:
    match part:
        case {"type": "input_text" | "output_text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url), **more}:
            detail = {"detail": more["detail"]} if more.get("detail") in ("low", "high") else {}
            return {"type": "image_url", "image_url": {"url": url, **detail}}
        case {"type": "input_file", "file_data": str(data), **more}:
            return {"type": "file", "file": {"filename": more.get("filename") or "file.pdf", "file_data": data}}
    raise refused("input", "part", part, "Send text, an image's URL, or a file's data")


def _tool(tool: object) -> Json:
    match tool:
        case {"type": "function", **function}:
            kept = ("name", "description", "parameters", "strict")
            return {"type": "function", "function": {it: function[it] for it in kept if function.get(it) is not None}}
    raise refused("tools", "tool", tool, "Offer only tools of type 'function'")


def _tool_choice(choice: Any) -> Any:
    match choice:
        case None | str():
            return choice
        case {"type": "allowed_tools", "tools": list(tools)}:
            allowed = {"mode": choice.get("mode", "auto"), "tools": list(map(_tool, tools))}
            return {"type": "allowed_tools", "allowed_tools": allowed}
        case {"type": "function"}:
            return _tool(choice)
    raise refused("tool_choice", "choice", choice)


def _format(wanted: Any) -> Any:
    match wanted:
        case {"type": "json_schema", **named}:
            return {"type": "json_schema", "json_schema": named}
    return wanted


def reply(completion: Json, request: Json) -> Json:
    message, usage = completion["choices"][0]["message"], completion["usage"]
    mark = _mark(completion)
    output: list[Json] = [
        {"type": "function_call", "id": f"fc_{mark}{place}", "call_id": call["id"], **call["function"]}
        for place, call in enumerate(message.get("tool_calls", ()))
    ]
    if not output:
        said = {"type": "output_text", "text": message["content"], "annotations": [], "logprobs": []}
        output = [{"type": "message", "id": f"msg_{mark}", "role": "assistant", "content": [said]}]
    return {
        **_response(completion, request),
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in output],
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage["total_tokens"],
        },
        "consensus": completion["consensus"],
    }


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
        at, is_call = {"output_index": place, "item_id": item["id"]}, "arguments" in item
        empty = {**item, "status": "in_progress", **({"arguments": ""} if is_call else {"content": []})}
        yield "output_item.added", {"output_index": place, "item": empty}
        if is_call:
            yield "function_call_arguments.delta", {**at, "delta": item["arguments"]}
            yield "function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]}
        for part in item.get("content", ()):
            at["content_index"] = 0
            yield "content_part.added", {**at, "part": {**part, "text": ""}}
            yield "output_text.delta", {**at, "delta": part["text"], "logprobs": []}
            yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**at, "part": part}
        yield "output_item.done", {"output_index": place, "item": item}
    yield "completed", {"response": response}


_NAMES = {
    "messages": "input",
    "max_tokens": "max_output_tokens",
    "response_format": "text.format",
    "verbosity": "text.verbosity",
    "reasoning_effort": "reasoning.effort",
}
RESPONSES = Api(to_chat, reply, _ResponseStream, openai_error, _NAMES)
