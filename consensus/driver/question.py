"""Checking a question, and what is kept of it."""

import copy
import json
from types import MappingProxyType
from typing import Any

from consensus.agent import Message, Question
from consensus.answers.canonical import storable
from consensus.fingerprint import json_digest

MAX_QUESTION_CHARS = 50_000_000

_IMMUTABLE = frozenset({str, int, float, bool, type(None)})
_HOW_TO_ASK = "Give text, or a list of messages such as [{'role': 'user', 'content': '...'}]."


def checked_question(question: object) -> Question:
    """The question as text, or as a private copy of its messages."""
    if isinstance(question, str):
        if not question.strip():
            raise ValueError("The question is empty. Give some text to decide on.")
        return storable(_within_limit(question))
    if not isinstance(question, list | tuple) or not question:
        what = "empty" if question == [] else type(question).__name__
        raise ValueError(f"The question is {what}. {_HOW_TO_ASK}")
    try:
        text = json.dumps(question, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"The question's messages must be JSON data ({error}). {_HOW_TO_ASK}") from None
    messages: list[Any] = json.loads(storable(_within_limit(text)))
    for place, message in enumerate(messages, 1):
        if not _is_message(message):
            raise ValueError(
                f"Message {place} of the question needs a role, and text or parts as content. {_HOW_TO_ASK}"
            )
    return messages


def own_copy(data: Any) -> Any:
    """`copy.deepcopy` for JSON data, at a fifth of its cost."""
    if type(data) in _IMMUTABLE:
        return data
    if isinstance(data, (dict, MappingProxyType)):
        return {name: item if type(item) is str else own_copy(item) for name, item in data.items()}
    if type(data) in (list, tuple):
        return type(data)(map(own_copy, data))
    return copy.deepcopy(data)


def _within_limit(text: str) -> str:
    if len(text) > MAX_QUESTION_CHARS:
        raise ValueError(f"The question is over {MAX_QUESTION_CHARS:,} characters. Shorten it, or link its images.")
    return text


def _is_message(message: object) -> bool:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        return False
    content = message.get("content")
    if isinstance(content, list):
        return all(map(_is_part, content))
    return content is None or isinstance(content, str)


def _is_part(part: object) -> bool:
    if not isinstance(part, dict):
        return False
    return part.get("type") != "text" or isinstance(part.get("text"), str)


def for_the_record(question: Question) -> Question:
    """The question with each image, sound or file replaced by its hash."""
    if isinstance(question, str):
        return question
    return [_message_for_the_record(message) for message in question]


def _message_for_the_record(message: Message) -> Message:
    content = message.get("content")
    if not isinstance(content, list):
        return message
    return {**message, "content": [part_for_the_record(part) for part in content]}


def part_for_the_record(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") == "text":
        return part
    return {"type": part.get("type"), "sha256": json_digest(part)}
