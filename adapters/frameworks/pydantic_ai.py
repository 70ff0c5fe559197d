"""pydantic-ai, both ways (extra `pydantic-ai`)."""

from collections.abc import Mapping, Sequence
from typing import Any

from consensus.adapters.frameworks.shared import (
    MODEL_NAME,
    FrameworkSeat,
    Spending,
    client_of,
    cut_off,
    sampled,
)
from consensus.agent import Agent, AgentError, Request
from consensus.council.council import Council
from consensus.errors import require_extra
from consensus.protocols.tools import Chat

require_extra("pydantic-ai", "pydantic_ai")

import pydantic_ai as ai  # noqa: E402
from openai.types.chat import ChatCompletion  # noqa: E402
from pydantic_ai.agent import AbstractAgent  # noqa: E402
from pydantic_ai.models import Model  # noqa: E402
from pydantic_ai.models.openai import OpenAIChatModel  # noqa: E402
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider  # noqa: E402

from consensus.adapters.models.conversation import converted, user_content  # noqa: E402

__all__ = ["as_model", "as_seat"]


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

    return FrameworkSeat(agent.name, run)


def as_model(council: Council[Any], *, agree_on: Mapping[str, Sequence[str]] | None = None) -> Model:
    """The council as an agent's model. A turn with no decision raises `NoConsensus`."""
    client = client_of(Chat(council, agree_on=agree_on))
    return _CouncilModel(MODEL_NAME, provider=OpenAICompatibleProvider("consensus", openai_client=client))


class _CouncilModel(OpenAIChatModel):
    def _process_provider_details(self, response: ChatCompletion) -> dict[str, Any] | None:
        return {**(super()._process_provider_details(response) or {}), **(response.model_extra or {})}
