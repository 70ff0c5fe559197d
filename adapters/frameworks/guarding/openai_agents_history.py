"""What a guard needs from the input of an Agents SDK run."""

from collections.abc import Iterator, Sequence
from typing import Any

from consensus.adapters.frameworks.guarding.conversation import ATTACHMENT, agents_turn, tools_turn, written
from consensus.agent import Message


def history_of(items: Sequence[Any]) -> Iterator[Message]:
    """A handoff's summary has the assistant's role, so it is left out with the rest."""
    for item in items:
        role = item.get("role")
        if role in ("user", "system", "developer"):
            yield written("user" if role == "user" else "system", _texts(item.get("content") or []))
        elif role == "assistant":
            yield agents_turn()
        elif item.get("type") not in ("reasoning", "compaction"):
            yield tools_turn()


def _texts(content: str | list[Any]) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] if part.get("type") == "input_text" else ATTACHMENT for part in content]
