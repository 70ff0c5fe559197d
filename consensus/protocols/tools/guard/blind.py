"""The conversation as a blind seat sees it (G3)."""

import re
from typing import Any

from consensus.agent import Message, Question, text_of

# Set on a message that has the user's role and holds what a tool returned. No model is ever sent this key.
FROM_TOOL = "from_tool"

_TRUSTED = ("system", "developer", "user")
# How pydantic-ai, now and before, opens the user message that carries a tool's files.
_TOOL_FILES = re.compile(r"<(pyai:)?tool_result |This is file ")
_NO_REQUEST = {"role": "user", "content": "(The user has written nothing.)"}


def unmarked(messages: Any) -> Any:
    """`messages` without our key. What is no list of messages is left for the council to refuse."""
    if not isinstance(messages, list | tuple):
        return messages
    return [
        {name: part for name, part in message.items() if name != FROM_TOOL} if isinstance(message, dict) else message
        for message in messages
    ]


def for_blind_seats(question: Question) -> Question:
    """Only what the app and its user wrote. Many chat templates refuse two user turns in a row, so they are joined."""
    if isinstance(question, str):
        return question
    kept: list[Message] = []
    follows_tool = False
    for message in question:
        role, content = message["role"], message.get("content")
        is_result = message.get(FROM_TOOL) or (follows_tool and _TOOL_FILES.match(text_of(message)))
        follows_tool = role == "tool" or (follows_tool and role != "assistant")
        if role not in _TRUSTED or is_result or not content:
            continue
        if kept and kept[-1]["role"] == role:
            kept[-1]["content"] += _parts(content)
        else:
            kept.append({"role": role, "content": _parts(content)})
    for message in kept:
        if all(part.get("type") == "text" for part in message["content"]):
            message["content"] = "\n\n".join(part["text"] for part in message["content"])
    return kept or [dict(_NO_REQUEST)]


def _parts(content: str | list[Any]) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
