"""The conversation as a blind seat sees it (G3)."""

from collections.abc import Iterator, Sequence
from typing import Any

from consensus.agent import Message, Question

# Set on a message that has the user's role and holds what a tool returned. No model is ever sent this key.
FROM_TOOL = "from_tool"

_APP = ("system", "developer")
_USERS_PARTS = (
    *("text", "image_url", "input_audio", "file"),  # The chat-completions API's,
    *("audio_url", "video_url"),  # those that local servers add,
    *("image", "document"),  # and Anthropic's.
)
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
    for message in trusted(question):
        role, content = message["role"], message.get("content")
        if message.get(FROM_TOOL) or not content:
            continue
        if kept and kept[-1]["role"] == role:
            kept[-1]["content"] += _parts(content)
        else:
            kept.append({"role": role, "content": _parts(content)})
    for message in kept:
        if all(part.get("type") == "text" for part in message["content"]):
            message["content"] = "\n\n".join(part["text"] for part in message["content"])
    return kept or [dict(_NO_REQUEST)]


def trusted(messages: Sequence[Message]) -> Iterator[Message]:
    """Clients hand a tool's text and files on as the user's, anywhere from its call to the assistant's next message."""
    is_tools_turn = False
    for message in messages:
        role = message["role"]
        if role == "assistant":
            is_tools_turn = _makes_a_call(message)
        elif role in _APP:
            yield message
        elif role != "user" or _holds_result(message):
            is_tools_turn = True
        elif not is_tools_turn:
            yield message


def _holds_result(message: Message) -> bool:
    """In most other APIs' forms, a result is a part of a user message. So any part that we do not know may be one."""
    return any(kind not in _USERS_PARTS for kind in _kinds_of_parts(message))


def _makes_a_call(message: Message) -> bool:
    return bool(message.get("tool_calls") or message.get("function_call")) or "tool_use" in _kinds_of_parts(message)


def _kinds_of_parts(message: Message) -> list[Any]:
    return [part.get("type") for part in _parts(message.get("content") or [])]


def _parts(content: str | list[Any]) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
