"""What a guard needs from a LangGraph state."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, convert_to_messages

from consensus.adapters.frameworks.guarding.conversation import ATTACHMENT, agents_turn, tools_turn, written
from consensus.agent import Message


def until_the_call(state: Any) -> list[BaseMessage]:
    """Up to the model's last reply. A state is a list of messages, or has one under "messages"."""
    if isinstance(state, Mapping):
        state = state.get("messages")
    elif not isinstance(state, list):
        state = getattr(state, "messages", None)
    messages = convert_to_messages([item for item in state or () if not _is_call(item)])
    while messages and not isinstance(messages[-1], AIMessage):
        messages.pop()
    return messages


def _is_call(item: object) -> bool:
    """Older releases give the calls of a `Send` in place of the state."""
    return isinstance(item, Mapping) and item.get("type") == "tool_call"


def history_of(messages: Sequence[BaseMessage]) -> list[Message]:
    history = []
    for message in messages:
        if isinstance(message, AIMessage):
            history.append(tools_turn() if message.tool_calls else agents_turn())
        elif not isinstance(message, HumanMessage | SystemMessage):
            history.append(tools_turn())
        elif not _is_passed_on(message):
            history.append(written("user" if isinstance(message, HumanMessage) else "system", _texts(message)))
    return history


def _is_passed_on(message: BaseMessage) -> bool:
    """Middleware marks what it writes, such as a summary. Graphs pass an agent's report on under that agent's name."""
    return "lc_source" in message.additional_kwargs or (isinstance(message, HumanMessage) and bool(message.name))


def _texts(message: BaseMessage) -> list[str]:
    return [block["text"] if block["type"] == "text" else ATTACHMENT for block in message.content_blocks]
