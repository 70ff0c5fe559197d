"""A council as one of pydantic-ai's models."""

from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pydantic_ai as ai
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.models import StreamedResponse
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from consensus.adapters import sizes
from consensus.adapters.completion import completion_of
from consensus.adapters.frameworks.shared import MODEL_NAME, client_of, decided_turn
from consensus.council.guard.blind import FROM_TOOL
from consensus.outcome import Undecided
from consensus.protocols.tools import Chat, NoConsensus

_WRITTEN_BY_THE_APP = datetime(1970, 1, 2, tzinfo=UTC)  # A part's time is the one field that every rewrite keeps.
# Otherwise `thinking` is dropped, as for any model that pydantic-ai does not know.
_PASSES_ON_EFFORT = OpenAIModelProfile(supports_thinking=True, openai_chat_supports_max_reasoning_effort=True)


class _PydanticOverflow(NoConsensus, ModelContextWindowExceededError):
    def __init__(self, outcome: Undecided) -> None:
        ModelContextWindowExceededError.__init__(self, MODEL_NAME, str(NoConsensus(outcome)))
        self.outcome = outcome

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.outcome,)


@dataclass
class _TurnNotes:
    """What a response should say of its turn, and the chat-completions format has no place for."""

    summary: Mapping[str, Any] = field(default_factory=dict)
    prompt_tokens: int = 0  # Of one conversation.

    def add_to(self, response: ai.ModelResponse | StreamedResponse) -> None:
        """Usage is what all seats cost. Like pydantic-ai's own models that sum requests, we also state the context."""
        response.provider_details = {**(response.provider_details or {}), "consensus": self.summary}
        response.metadata = response.metadata or {}
        response.metadata.setdefault("__pydantic_ai__", {})["context_input_tokens"] = self.prompt_tokens


_notes: ContextVar[_TurnNotes | None] = ContextVar("consensus.turn_notes", default=None)


@contextmanager
def _taking_notes() -> Iterator[_TurnNotes]:
    notes = _TurnNotes()
    taking = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(taking)


async def _complete(chat: Chat, body: Mapping[str, Any]) -> dict[str, Any]:
    outcome = await decided_turn(chat, body, _PydanticOverflow)
    completion = completion_of(outcome, body)
    if notes := _notes.get():
        notes.summary = completion["consensus"]
        notes.prompt_tokens = (await sizes.usage_of(outcome, chat.plan, body))["prompt_tokens"]
    return completion


class CouncilModel(OpenAIChatModel):
    def __init__(self, chat: Chat) -> None:
        client = client_of(partial(_complete, chat))
        provider = OpenAICompatibleProvider("consensus", openai_client=client, profile=_PASSES_ON_EFFORT)
        super().__init__(MODEL_NAME, provider=provider)

    async def request(self, *args: Any, **kwargs: Any) -> ai.ModelResponse:
        with _taking_notes() as notes:
            response = await super().request(*args, **kwargs)
        notes.add_to(response)
        return response

    @asynccontextmanager
    async def request_stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamedResponse]:
        async with AsyncExitStack() as streaming:
            with _taking_notes() as notes:  # The turn is decided before its stream opens.
                response = await streaming.enter_async_context(super().request_stream(*args, **kwargs))
            notes.add_to(response)
            yield response

    def prepare_messages(self, messages: list[ai.ModelMessage], *args: Any, **kwargs: Any) -> list[ai.ModelMessage]:
        """From here on, tools' files, retry prompts and summaries all pass for the user's words."""
        return super().prepare_messages([_stamped(message) for message in messages], *args, **kwargs)

    async def _map_user_prompt(self, part: ai.UserPromptPart) -> Any:
        message = await super()._map_user_prompt(part)
        return message if part.timestamp == _WRITTEN_BY_THE_APP else {**message, FROM_TOOL: True}


def _stamped(message: ai.ModelMessage) -> ai.ModelMessage:
    """A copy in which what the app and its user wrote can be told from the rest, for blind seats (G3)."""
    if not isinstance(message, ai.ModelRequest):
        return message
    parts, follows_result = [], False
    for part in message.parts:
        follows_result |= isinstance(part, ai.ToolReturnPart)  # `ToolReturn(content=...)` adds a user prompt.
        if isinstance(part, ai.SystemPromptPart) or (isinstance(part, ai.UserPromptPart) and not follows_result):
            part = replace(part, timestamp=_WRITTEN_BY_THE_APP)
        parts.append(part)
    return replace(message, parts=parts)
