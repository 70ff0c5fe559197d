"""pydantic-ai, both ways (extra `pydantic-ai`)."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Unpack

from consensus.adapters.frameworks.shared import (
    MODEL_NAME,
    FrameworkSeat,
    Spending,
    chat_of,
    client_of,
    cut_off,
    sampled,
)
from consensus.agent import Agent, AgentError, Request
from consensus.council.council import Council
from consensus.errors import require_extra
from consensus.protocols.tools import Chat
from consensus.protocols.tools.chat import ByTool, ChatKeywords
from consensus.protocols.tools.guard.blind import FROM_TOOL

require_extra("pydantic-ai", "pydantic_ai")

import pydantic_ai as ai  # noqa: E402
from openai.types.chat import ChatCompletion  # noqa: E402
from pydantic_ai.agent import AbstractAgent  # noqa: E402
from pydantic_ai.models import Model  # noqa: E402
from pydantic_ai.models.openai import OpenAIChatModel  # noqa: E402
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider  # noqa: E402

from consensus.adapters.models.conversation import converted, user_content  # noqa: E402
from consensus.adapters.models.providers import model_of  # noqa: E402

__all__ = ["as_model", "as_seat"]

_WRITTEN_BY_THE_APP = datetime(1970, 1, 2, tzinfo=UTC)  # A part's time is the one field that every rewrite keeps.


def as_seat(agent: AbstractAgent[Any, Any]) -> Agent:
    """An `Agent` as a seat. Its output is the ballot, and the decision's `context` is its `deps`."""

    async def run(request: Request, meter: Spending) -> Any:
        history, usage = sampled(request), ai.RunUsage()
        prompt = user_content(history.pop()) if history[-1]["role"] == "user" else None
        earlier = converted(history)
        # Given a history, the agent would leave out its own system prompt.
        if earlier and (own := await agent.system_prompt_parts(deps=request.context, prompt=prompt)):
            earlier.insert(0, ai.ModelRequest(own))
        try:
            result = await agent.run(
                prompt, message_history=earlier, deps=request.context, usage=usage, infer_name=False
            )
        finally:
            meter.add(usage.input_tokens, usage.output_tokens)
        if result.response.finish_reason == "length":
            raise cut_off()
        if isinstance(result.output, ai.DeferredToolRequests):
            raise AgentError(
                "interrupted", "The agent stopped to defer a tool call, which a seat cannot.", permanent=True
            )
        return result.output

    return FrameworkSeat(agent.name, run, model_of(agent.model))


def as_model(council: Council[Any] | Chat, *, agree_on: ByTool | None = None, **options: Unpack[ChatKeywords]) -> Model:
    """The council as an agent's model, with `Chat`'s options. A turn with no decision raises `NoConsensus`."""
    client = client_of(chat_of(council, agree_on, options))
    return _CouncilModel(MODEL_NAME, provider=OpenAICompatibleProvider("consensus", openai_client=client))


class _CouncilModel(OpenAIChatModel):
    def _process_provider_details(self, response: ChatCompletion) -> dict[str, Any] | None:
        return {**(super()._process_provider_details(response) or {}), **(response.model_extra or {})}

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
