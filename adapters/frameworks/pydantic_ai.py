"""pydantic-ai, both ways (extra `pydantic-ai`)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from consensus.adapters.frameworks.failures import OptionRefused
from consensus.adapters.frameworks.guarding.gate import Facts, check_options
from consensus.adapters.frameworks.seat import FrameworkSeat, Watch, sampled
from consensus.adapters.frameworks.shared import chat_of
from consensus.adapters.models.endings import ending_fault
from consensus.adapters.models.prices import Tokens
from consensus.adapters.models.prompt_size import Prompt
from consensus.agent import Agent, AgentError, Message, Request
from consensus.council.chat.chat import ByTool, ChatKeywords
from consensus.council.council import Council
from consensus.council.guard.guard import Guard
from consensus.errors import require_extra
from consensus.protocols.tools import Chat

require_extra("pydantic-ai", "pydantic_ai")

import pydantic_ai as ai  # noqa: E402
from pydantic_ai.agent import AbstractAgent, WrapperAgent  # noqa: E402
from pydantic_ai.capabilities import AbstractCapability  # noqa: E402
from pydantic_ai.exceptions import ModelRequestRejectedError  # noqa: E402
from pydantic_ai.models import Model, ModelRequestContext  # noqa: E402
from pydantic_ai.tools import AgentDepsT  # noqa: E402

from consensus.adapters.frameworks.guarding.pydantic_ai_toolset import GuardedToolset  # noqa: E402
from consensus.adapters.frameworks.pydantic_ai_model import CouncilModel  # noqa: E402
from consensus.adapters.models.conversation import converted, user_content  # noqa: E402
from consensus.adapters.models.native import endings_of, enforcing  # noqa: E402
from consensus.adapters.models.providers import inner_models, model_of  # noqa: E402

__all__ = ["as_model", "as_seat", "guarded"]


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
            if watch.is_option_sent and not isinstance(error, ai.ModelHTTPError):
                raise OptionRefused(str(error)) from error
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
        if not self.watch.calls:
            request_context = _without_sdk_retries(request_context)
        parameters, (model, *_) = request_context.model_request_parameters, inner_models(request_context.model)
        self.watch.base_url = model.base_url
        has_tools = parameters.function_tools or parameters.native_tools
        if self.watch.schema is None or has_tools or not model.profile.get("supports_json_schema_output"):
            return request_context
        self.watch.is_option_sent = True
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


def _without_sdk_retries(context: ModelRequestContext) -> ModelRequestContext:
    """The council repeats a run's first request, and counts it. A later one is cheaper to repeat than the run is."""
    if any("max_retries" in model.unsupported_settings for model in inner_models(context.model)):
        return context
    return replace(context, model_settings={**(context.model_settings or {}), "max_retries": 0})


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
    return CouncilModel(chat_of(council, agree_on, options))


def guarded(
    tools: ai.AbstractToolset[AgentDepsT] | Sequence[ai.Tool[AgentDepsT] | Callable[..., Any]],
    guard: Guard,
    *,
    facts: Facts = None,
    subagent: bool = False,
) -> ai.AbstractToolset[AgentDepsT]:
    """A toolset whose calls `guard` reviews. An ask defers the call for approval, and the agent reads a denial.

    `facts` is text, or a function of the call and the `RunContext`. With `subagent`, the prompt is not the user's.
    """
    check_options(guard, facts)
    toolset = tools if isinstance(tools, ai.AbstractToolset) else ai.FunctionToolset[AgentDepsT](tools)
    return GuardedToolset(toolset, guard, facts, is_subagent=subagent)
