"""What a decision was about, as a person would look for it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.agent import text_of
from consensus.explain import printable, printable_lines, visible
from consensus.stored_setup import StoredSetup, shown_question

TITLE_CALL_CHARS = 300
_GAP = " … "
_RESULT_PARTS = ("tool_result", "function_call_output")


def ends_of(text: str, limit: int) -> str:
    """A long text without its middle. What matters in a ticket or a query often comes last."""
    if len(text) <= limit:
        return text
    half = (limit - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:]


def one_line(text: str, limit: int) -> str:
    return printable(ends_of(" ".join(ends_of(text, 8 * limit).split()), limit), limit)


def request_of(setup: StoredSetup) -> str:
    """What the user asked. In a conversation, that is the user's latest message, and never a tool's result."""
    asked = shown_question(setup)
    if isinstance(asked, str):
        return asked
    request = _latest_of_the_user(asked)
    return text_of(asked[-1] if request is None else request)


def whole_question(setup: StoredSetup) -> str:
    """The request and all that follows it: results, documents, a guard's facts. Earlier messages have their turns."""
    asked = shown_question(setup)
    if isinstance(asked, str):
        return asked
    request = _latest_of_the_user(asked)
    start = next((place for place, message in enumerate(asked) if message is request), len(asked) - 1)
    texts = [text_of(message) for message in asked[start:] if message["role"] != "call"]
    if "call" in setup:
        texts.append(calls_in_full([json.loads(setup["call"])]))
    return "\n\n".join(text for text in texts if text)


def _latest_of_the_user(messages: Sequence[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    """Clients hand a tool's text on as the user's, anywhere from its call to the assistant's next message."""
    latest = None
    is_tools_turn = False
    for message in messages:
        content = message.get("content")
        parts = [part.get("type") for part in content] if isinstance(content, list) else []
        if message["role"] == "assistant":
            is_tools_turn = bool(message.get("tool_calls") or message.get("function_call")) or "tool_use" in parts
        elif message["role"] == "user" and not is_tools_turn:
            is_result = message.get("from_tool") or any(part in _RESULT_PARTS for part in parts)
            latest = latest if is_result else message
    return latest


def calls_in_brief(calls: Sequence[Mapping[str, Any]], limit: int) -> str:
    written = [f"{call['name']}({', '.join(map(_as_text, call['arguments'].values()))})" for call in calls]
    return one_line(" ".join(written), limit)


def calls_in_full(calls: Sequence[Mapping[str, Any]]) -> str:
    """Every argument, with its own line breaks. No character is hidden, and no line can pose as another argument."""
    lines = []
    for call in calls:
        lines.append(visible(call["name"]))
        for name, value in call["arguments"].items():
            first, *rest = map(visible, _as_text(value).split("\n"))
            lines.append(f"  {visible(name)}: {first}")
            lines += [f"    | {line}" for line in rest]
    return "\n".join(lines)


def indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in printable_lines(text).split("\n"))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
