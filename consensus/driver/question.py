"""Checking a question, and what is kept of it."""

import copy
import json
from hashlib import sha256
from types import MappingProxyType
from typing import Any

from consensus.agent import Question
from consensus.answers.canonical import storable

MAX_QUESTION_CHARS = 50_000_000


def checked_question(question: object) -> Question:
    """The question as text, or as a private copy of its messages."""
    if isinstance(question, str):
        if not question.strip():
            raise ValueError("The question is empty. Give some text to decide on.")
        return storable(_within_limit(question))
    shape = "Give text, or a list of messages such as [{'role': 'user', 'content': '...'}]."
    if not isinstance(question, list | tuple) or not question:
        raise ValueError(f"The question is {'empty' if question == [] else type(question).__name__}. {shape}")
    try:
        text = json.dumps(question, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"The question's messages must be JSON data ({error}). {shape}") from None
    messages: list[Any] = json.loads(storable(_within_limit(text)))
    for place, message in enumerate(messages, 1):
        if not (isinstance(message, dict) and isinstance(message.get("role"), str) and _is_content(message)):
            raise ValueError(f"Message {place} of the question needs a role, and text or parts as content. {shape}")
    return messages


def own_copy(data: Any) -> Any:
    """`copy.deepcopy` for JSON data, at a fifth of its cost."""
    if isinstance(data, dict | MappingProxyType):
        return {name: item if type(item) is str else own_copy(item) for name, item in data.items()}
    if type(data) in (list, tuple):
        return type(data)([item if type(item) is str else own_copy(item) for item in data])
    return data if data is None or type(data) in (str, int, float, bool) else copy.deepcopy(data)


def _within_limit(text: str) -> str:
    if len(text) > MAX_QUESTION_CHARS:
        raise ValueError(f"The question is over {MAX_QUESTION_CHARS:,} characters. Shorten it, or link its images.")
    return text


def _is_content(message: dict[str, Any]) -> bool:
    content = message.get("content")
    if isinstance(content, list):
        return all(
            isinstance(part, dict) and (part.get("type") != "text" or isinstance(part.get("text"), str))
            for part in content
        )
    return content is None or isinstance(content, str)


def for_the_record(question: Question) -> Question:
    """The question with each image, sound or file replaced by its hash."""
    if isinstance(question, str):
        return question
    return [
        {**message, "content": [part_for_the_record(part) for part in message["content"]]}
        if isinstance(message.get("content"), list)
        else message
        for message in question
    ]


def part_for_the_record(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") == "text":
        return part
    return {"type": part.get("type"), "sha256": sha256(json.dumps(part, sort_keys=True).encode()).hexdigest()}
