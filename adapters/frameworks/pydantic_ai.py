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
    unsupported,
)
from consensus.agent import Agent, AgentError, Message, Request, text_of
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

__all__ = ["as_model", "as_seat"]


def as_seat(agent: AbstractAgent[Any, Any]) -> Agent:
    """An `Agent` as a seat. Its output is the ballot, and the decision's `context` is its `deps`."""

    async def run(request: Request, meter: Spending) -> Any:
        history, usage = sampled(request), ai.RunUsage()
        prompt = _user_content(history.pop()) if history[-1]["role"] == "user" else None
        earlier = _history(history)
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


def _history(messages: list[Message]) -> list[ai.ModelMessage]:
    history: list[ai.ModelMessage] = []
    tool_names: dict[str, str] = {}
    for message in messages:
        text = text_of(message)
        if message["role"] == "assistant":
            calls = [
                ai.ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])
                for call in message.get("tool_calls") or ()
            ]
            tool_names |= {call.tool_call_id: call.tool_name for call in calls}
            history.append(ai.ModelResponse([*([ai.TextPart(text)] if text else []), *calls]))
        elif message["role"] == "tool":
            id = message["tool_call_id"]
            history.append(ai.ModelRequest([ai.ToolReturnPart(tool_names[id], text, id)]))
        elif message["role"] == "user":
            history.append(ai.ModelRequest([ai.UserPromptPart(_user_content(message))]))
        else:
            history.append(ai.ModelRequest([ai.SystemPromptPart(text)]))
    return history


def _user_content(message: Message) -> str | list[ai.UserContent]:
    content = message.get("content")
    return [_part(part) for part in content] if isinstance(content, list) else text_of(message)


def _part(part: Mapping[str, Any]) -> ai.UserContent:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return ai.BinaryContent.from_data_uri(url) if url.startswith("data:") else ai.ImageUrl(url)
    raise unsupported(part)


def as_model(council: Council[Any], *, agree_on: Mapping[str, Sequence[str]] | None = None) -> Model:
    """The council as an agent's model. A turn with no decision raises `NoConsensus`."""
    client = client_of(Chat(council, agree_on=agree_on))
    return _CouncilModel(MODEL_NAME, provider=OpenAICompatibleProvider("consensus", openai_client=client))


class _CouncilModel(OpenAIChatModel):
    def _process_provider_details(self, response: ChatCompletion) -> dict[str, Any] | None:
        return {**(super()._process_provider_details(response) or {}), **(response.model_extra or {})}
