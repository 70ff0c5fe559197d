"""What a guard needs from pydantic-ai's messages."""

from collections.abc import Iterator, Sequence

import pydantic_ai as ai

from consensus.adapters.frameworks.guarding.conversation import ATTACHMENT, agents_turn, tools_turn, written
from consensus.agent import Message


def until_the_call(messages: Sequence[ai.ModelMessage]) -> Sequence[ai.ModelMessage]:
    """Up to the model's last response. What follows it differs between a run and its resumption."""
    for at in reversed(range(len(messages))):
        if isinstance(messages[at], ai.ModelResponse):
            return messages[: at + 1]
    raise ai.UserError("A guarded tool can only be called by a model's response, in an agent's run.")


def place_of(response: ai.ModelMessage, call_id: str | None) -> list[object]:
    """Both the run's id and the time are kept when a history is stored."""
    time = response.timestamp and response.timestamp.timestamp()
    return ["pydantic-ai", response.run_id, time, call_id]


def denials(messages: Sequence[ai.ModelMessage]) -> Iterator[tuple[list[object], object]]:
    """The place of each call of the last response that was denied, and who denied it."""
    results: list[ai.ModelRequestPart] = []
    for message in reversed(messages):
        if isinstance(message, ai.ModelRequest):
            results += message.parts
            continue
        for part in results:
            if isinstance(part, ai.ToolReturnPart) and part.outcome == "denied":
                yield place_of(message, part.tool_call_id), getattr(part, "answered_by", None)
        return


def history_of(messages: Sequence[ai.ModelMessage]) -> list[Message]:
    history: list[Message] = []
    instructions = None
    for message in messages:
        if isinstance(message, ai.ModelResponse):
            history.append(tools_turn() if message.tool_calls else agents_turn())
        else:
            instructions = message.instructions or instructions
            history += _request(message)
    return [written("system", [instructions]), *history] if instructions else history


def _request(request: ai.ModelRequest) -> Iterator[Message]:
    """Retry prompts, summaries and whatever else the framework adds have kinds of their own."""
    for part in request.parts:
        if isinstance(part, ai.SystemPromptPart):
            yield written("system", [part.content])
        elif isinstance(part, ai.UserPromptPart):
            items = [part.content] if isinstance(part.content, str) else part.content
            yield written("user", (_text(item) for item in items if not isinstance(item, ai.CachePoint)))
        elif isinstance(part, ai.ToolReturnPart):
            yield tools_turn()


def _text(item: ai.UserContent) -> str:
    if isinstance(item, ai.TextContent):
        return item.content
    return item if isinstance(item, str) else ATTACHMENT
