"""The conversation of a Messages request, as chat-completions messages."""

import json
import re
from typing import Any

from consensus.adapters.proxy.messages_tools import seats_name
from consensus.adapters.proxy.translation import Conversation, Json, refused, tool_call
from consensus.council.guard.blind import FROM_TOOL
from consensus.protocols.tools import ParameterError

# Claude Code opens its system prompt with this line, whose hash makes each repeat of a turn look new.
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\n*")


def chat_messages(system: object, given: list[Any]) -> list[Json]:
    if not given:
        raise ParameterError("messages", "give a list, such as [{'role': 'user', 'content': '...'}].")
    roles = list(map(_role, given))
    last_of_user = max((place for place, role in enumerate(roles) if role == "user"), default=0)
    conversation = Conversation()
    conversation.add("system", _system_parts(system))
    for place, message in enumerate(given):
        is_cleared = message.get("clear_at") == "next_user_message" and place < last_of_user
        if not (is_cleared and message["role"] == "system"):
            _add(conversation, message["role"], message.get("content", []))
    return conversation.messages()


def _role(message: Any) -> str:
    match message:
        case {"role": "user" | "assistant" | "system" as role, "content": str() | list()}:
            return str(role)
        case {"role": "system", "output_config": dict()} if "content" not in message:
            return "system"
    raise ParameterError("messages", "each needs a role, and text or blocks as its content.")


def _system_parts(system: object) -> list[Json]:
    match parts := _parts(system):
        case [{"type": "text", "text": text}, *rest]:
            return [*_parts(_BILLING_LINE.sub("", text)), *rest]
    return parts


def _add(conversation: Conversation, role: str, content: str | list[Any]) -> None:
    """Results come before what the user says, and calls after what the assistant says."""
    said, found, calls = [], [], []
    for block in [_text(content)] if isinstance(content, str) else content:
        match block:
            case {"type": "tool_use", "id": str(id), "name": str(name), "input": arguments} if role == "assistant":
                calls.append(tool_call(id, seats_name(name), json.dumps(arguments, ensure_ascii=False)))
            case {"type": "tool_result", "tool_use_id": str(id)} if role == "user":
                conversation.add_result(id, _result(block))
            case {"type": "search_result"}:
                found += _parts_of(block)
            case {"type": "thinking" | "redacted_thinking"}:
                pass  # Another model's, and of no use to a seat.
            case {"type": "tool_addition" | "tool_removal"}:
                pass  # The list of tools shows it.
            case _:
                said += _parts_of(block)
    if found:
        start = len(conversation.messages())
        conversation.add(role, found)
        for message in conversation.messages()[start:]:
            message[FROM_TOOL] = True  # The user did not write it, so no blind seat may see it (G3).
    if said:
        conversation.add(role, said)
    for call in calls:
        conversation.add_call(call)


def _result(block: Json) -> list[Json]:
    if block.get("status") == "running":
        raise refused("messages", "result of a call that still runs", block, "Send it once the call has ended")
    has_failed = block.get("is_error") or block.get("status") == "failed"
    warning = [_text("The tool failed.")] if has_failed else []
    return warning + _parts(block.get("content"))


def _parts(content: object) -> list[Json]:
    if isinstance(content, list):
        return [part for block in content for part in _parts_of(block)]
    return _parts_of({"type": "text", "text": content}) if content else []


def _parts_of(block: Any) -> list[Json]:
    match block:
        case {"type": "text", "text": str(text)}:
            return [_text(text)]
        case {"type": "image", "source": {"type": "url", "url": str(url)}}:
            return [_image(url)]
        case {"type": "image", "source": {"type": "base64", "media_type": str(media), "data": str(data)}}:
            return [_image(f"data:{media};base64,{data}")]
        case {"type": "document", "source": source}:
            return _labels(block, "title", "context") + _document(source)
        case {"type": "search_result", "content": list(content)}:
            return _labels(block, "title", "source") + _parts(content)
        case {"type": "tool_reference", "tool_name": str(name)}:
            return [_text(f"The tool {seats_name(name)} is loaded.")]
    raise refused("messages", "block", block, "Send text, an image, a document's data or a search result")


def _document(source: object) -> list[Json]:
    match source:
        case {"type": "text", "data": str(text)}:
            return [_text(text)]
        case {"type": "content", "content": content}:
            return _parts(content)
        case {"type": "base64", "media_type": str(media), "data": str(data)}:
            return [{"type": "file", "file": {"filename": "file.pdf", "file_data": f"data:{media};base64,{data}"}}]
    raise refused("messages", "source of a document", source, "Send the document's data")


def _labels(block: Json, *names: str) -> list[Json]:
    """As JSON, so that a page's title cannot pass for another label or for the text."""
    labels = {name: block[name] for name in names if block.get(name)}
    return [_text(json.dumps({block["type"]: labels}, ensure_ascii=False))] if labels else []


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _image(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}
