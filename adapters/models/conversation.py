"""Chat-completions messages as pydantic-ai's."""

from collections.abc import Mapping
from typing import Any

import pydantic_ai as ai

from consensus.adapters.models.cache_marks import BREAKPOINT
from consensus.adapters.models.history import calls_of
from consensus.adapters.models.refusals import unsupported
from consensus.agent import Message, text_of


def converted(messages: list[Message]) -> list[ai.ModelMessage]:
    history: list[ai.ModelMessage] = []
    tool_names: dict[str, str] = {}
    for message in messages:
        text = text_of(message)
        if message["role"] == "assistant":
            calls = [
                ai.ToolCallPart(call["function"]["name"], call["function"].get("arguments"), call["id"])
                for call in calls_of(message)
            ]
            tool_names |= {call.tool_call_id: call.tool_name for call in calls}
            history.append(ai.ModelResponse([*([ai.TextPart(text)] if text else []), *calls]))
            continue
        part: ai.ModelRequestPart
        if message["role"] == "tool":
            id = message["tool_call_id"]
            part = ai.ToolReturnPart(tool_names.get(id, "tool"), text, id)
        else:
            part = ai.UserPromptPart(user_content(message)) if message["role"] == "user" else ai.SystemPromptPart(text)
        # Providers want the results of parallel calls in one message.
        earlier = history.pop().parts if history and isinstance(history[-1], ai.ModelRequest) else []
        history.append(ai.ModelRequest([*earlier, part]))
    return history


def user_content(message: Message) -> str | list[ai.UserContent]:
    content = message.get("content")
    if not isinstance(content, list):
        return text_of(message)
    parts = []
    for part in content:
        parts.append(_part(part))
        if BREAKPOINT in part:
            parts.append(ai.CachePoint())
    return parts


def _part(part: Mapping[str, Any]) -> ai.UserContent:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return ai.BinaryContent.from_data_uri(url) if url.startswith("data:") else ai.ImageUrl(url)
        case {"type": "file", "file": {"file_data": str(data)}} if data.startswith("data:"):
            return ai.BinaryContent.from_data_uri(data)
    raise unsupported(part)
