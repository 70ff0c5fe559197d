"""pydantic-ai, both ways (extra `pydantic-ai`)."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Unpack

from consensus.adapters.frameworks.seat import FrameworkSeat, SchemaRefused, Watch, sampled
from consensus.adapters.frameworks.shared import MODEL_NAME, chat_of, client_of
from consensus.adapters.models.endings import ending_fault
from consensus.adapters.models.prices import Tokens
from consensus.adapters.models.prompt_size import Prompt
from consensus.agent import Agent, AgentError, Message, Request
from consensus.council.chat.chat import ByTool, ChatKeywords
from consensus.council.council import Council
from consensus.council.guard.blind import FROM_TOOL
from consensus.errors import require_extra
from consensus.protocols.tools import Chat

require_extra("pydantic-ai", "pydantic_ai")

import pydantic_ai as ai  # noqa: E402
from openai.types.chat import ChatCompletion  # noqa: E402
from pydantic_ai.agent import AbstractAgent, WrapperAgent  # noqa: E402
from pydantic_ai.capabilities import AbstractCapability  # noqa: E402
from pydantic_ai.exceptions import ModelRequestRejectedError  # noqa: E402
from pydantic_ai.models import Model, ModelRequestContext  # noqa: E402
from pydantic_ai.models.openai import OpenAIChatModel  # noqa: E402
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider  # noqa: E402

from consensus.adapters.models.conversation import converted, user_content  # noqa: E402
from consensus.adapters.models.native import endings_of, enforcing  # noqa: E402
from consensus.adapters.models.providers import inner_models, model_of  # noqa: E402

__all__ = ["as_model", "as_seat"]

_WRITTEN_BY_THE_APP = datetime(1970, 1, 2, tzinfo=UTC)  # A part's time is the one field that every rewrite keeps.


def as_seat(agent: AbstractAgent[Any, Any]) -> Agent:
    """An `Agent` as a seat. Its output is the ballot, and the decision's `context` is its `deps`."""

    async def run(request: Request, watch: Watch) -> Any:
        history, usage = sampled(request), ai.RunUsage()
        prompt = user_content(history.pop()) if history[-1]["role"] == "user" else None
        earlier = converted(history)
        # Given a history, the agent would leave out its own system prompt.
        if earlier and (own := await agent.system_prompt_parts(deps=request.context, prompt=prompt)):
            earlier.insert(0, ai.ModelRequest(own))
        try:
            result = await agent.run(
                prompt,
                message_history=earlier,
                deps=request.context,
                usage=usage,
                infer_name=False,
                capabilities=[_Watching(watch)],
            )
        except (ai.UserError, ModelRequestRejectedError) as error:
            if watch.is_schema_sent and not isinstance(error, ai.ModelHTTPError):
                raise SchemaRefused(str(error)) from error
            raise
        finally:
            # The run's total also includes agents that were called as tools.
            watch.input_tokens = max(watch.input_tokens, usage.input_tokens)
            watch.output_tokens = max(watch.output_tokens, usage.output_tokens)
        if isinstance(result.output, ai.DeferredToolRequests):
            raise AgentError(
                "interrupted", "The agent stopped to defer a tool call, which a seat cannot.", permanent=True
            )
        return result.output

    return FrameworkSeat(
        agent.name,
        run,
        model_of(agent.model),
        instructions=_fixed_instructions(agent),
        sampling=_sampling(agent),
        takes_schema=agent.output_type is str,
    )


def _fixed_instructions(agent: AbstractAgent[Any, Any]) -> list[str]:
    """pydantic-ai has no public way to these, short of a run. What a function returns cannot be known before one."""
    agent = _unwrapped(agent)
    given = [*getattr(agent, "_system_prompts", ()), *getattr(agent, "_instructions", ())]
    texts = (getattr(one, "instruction", one) for one in given)
    return [text for text in texts if isinstance(text, str)]


def _sampling(agent: AbstractAgent[Any, Any]) -> dict[str, Any]:
    layers = (getattr(agent.model, "settings", None), getattr(_unwrapped(agent), "model_settings", None))
    return {name: value for layer in layers if isinstance(layer, dict) for name, value in layer.items()}


def _unwrapped(agent: AbstractAgent[Any, Any]) -> AbstractAgent[Any, Any]:
    return _unwrapped(agent.wrapped) if isinstance(agent, WrapperAgent) else agent


@dataclass
class _Watching(AbstractCapability[Any]):
    watch: Watch

    async def before_model_request(
        self, ctx: ai.RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters, (model, *_) = request_context.model_request_parameters, inner_models(request_context.model)
        self.watch.base_url = model.base_url
        has_tools = parameters.function_tools or parameters.native_tools
        if self.watch.schema is None or has_tools or not model.profile.get("supports_json_schema_output"):
            return request_context
        self.watch.is_schema_sent = True
        return replace(request_context, model_request_parameters=enforcing(parameters, self.watch.schema))

    async def after_model_request(
        self, ctx: ai.RunContext[Any], *, request_context: ModelRequestContext, response: ai.ModelResponse
    ) -> ai.ModelResponse:
        settings = {**(request_context.model.settings or {}), **(request_context.model_settings or {})}
        used = Tokens(response.usage.input_tokens, response.usage.output_tokens, response.usage.cache_read_tokens)
        text, cap = response.text or "", settings.get("max_tokens")
        fault = ending_fault(endings_of(response), text=text, written=used.written, cap=cap)
        # Where code stands in for a model, the count is only pydantic-ai's guess.
        is_counted = request_context.model.system not in ("function", "test")
        self.watch.saw(_prompt(request_context) if is_counted else Prompt([]), used, fault)
        return response


def _prompt(context: ModelRequestContext) -> Prompt:
    parameters = context.model_request_parameters
    messages: list[Message] = []
    for part in (part for message in context.messages for part in message.parts):
        if part.part_kind == "compaction":  # It takes the place of all before it.
            messages.clear()
        elif isinstance(part, ai.ToolCallPart):
            messages.append({"role": "assistant", "tool_calls": [part.args]})
        elif isinstance(part, ai.ToolReturnPart):
            messages.append({"role": "tool", "content": part.model_response_str()})
        elif isinstance(part, ai.SystemPromptPart | ai.TextPart):
            messages.append({"role": "assistant" if part.part_kind == "text" else "system", "content": part.content})
        elif isinstance(part, ai.UserPromptPart):
            items = [part.content] if isinstance(part.content, str) else part.content
            messages.append({"role": "user", "content": list(map(_text_or_media, items))})
    instructions = [{"role": "system", "content": part.content} for part in parameters.instruction_parts or ()]
    tools = [
        {"description": tool.description, "parameters": tool.parameters_json_schema}
        for tool in parameters.function_tools
        if not tool.defer_loading
    ]
    return Prompt([*instructions, *messages], tools)


def _text_or_media(item: ai.UserContent) -> object:
    if isinstance(item, ai.BinaryContent):
        return {"type": "file", "data": item.base64}
    return {"type": "image", "url": item.url} if isinstance(item, ai.ImageUrl) else item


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
