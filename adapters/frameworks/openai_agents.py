"""The OpenAI Agents SDK, both ways (extra `openai-agents`)."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, Unpack, cast

from consensus.adapters.completion import completion_of
from consensus.adapters.frameworks.guarding.gate import Facts, check_options
from consensus.adapters.frameworks.seat import FrameworkSeat, Watch, sampled
from consensus.adapters.frameworks.shared import MODEL_NAME, chat_of, client_of, decided_turn
from consensus.adapters.models.identity import model_id
from consensus.adapters.models.refusals import unsupported
from consensus.agent import Agent, AgentError, Message, Request, text_of
from consensus.council.chat.chat import ByTool, ChatKeywords
from consensus.council.council import Council
from consensus.council.guard.guard import Guard
from consensus.errors import require_extra
from consensus.protocols.tools import Chat

require_extra("openai-agents", "agents")

import agents  # noqa: E402
from agents.models import get_default_model  # noqa: E402

from consensus.adapters.frameworks.guarding.openai_agents_notes import note_on  # noqa: E402
from consensus.adapters.frameworks.guarding.openai_agents_tool import ToolHooks, check_guardable  # noqa: E402
from consensus.adapters.frameworks.openai_agents_watch import run_watched, takes_schema  # noqa: E402

__all__ = ["as_model", "as_seat", "guarded", "review_of"]

ContextT = TypeVar("ContextT")


def as_seat(agent: agents.Agent[Any], **run_options: Any) -> Agent:
    """An `Agent` as a seat. Its final output is the ballot. `run_options`, such as `max_turns`, go to `Runner.run`."""
    if shared := sorted(run_options.keys() & {"session", "conversation_id", "previous_response_id"}):
        raise ValueError(f"With {shared[0]}, seats would read each other's ballots. Put the history in the question.")
    if owned := sorted(run_options.keys() & {"context", "hooks"}):
        raise ValueError(f"A seat sets {owned[0]} itself. Give a context to decide(), and hooks to the Agent.")

    given = run_options.pop("run_config", None) or {}
    config = given if isinstance(given, agents.RunConfig) else agents.RunConfig(**given)

    async def run(request: Request, watch: Watch) -> Any:
        items: list[Any] = [item for message in sampled(request) for item in _items(message)]
        result = await run_watched(agent, items, watch, config, context=request.context, **run_options)
        if result.interruptions:
            raise AgentError(
                "interrupted", "The agent stopped for an approval, which a seat cannot get.", permanent=True
            )
        return result.final_output

    return FrameworkSeat(
        agent.name,
        run,
        _model_of(agent, config),
        instructions=agent.instructions,
        sampling=vars(agent.model_settings.resolve(config.model_settings)),
        takes_schema=takes_schema(agent),
    )


def _model_of(agent: agents.Agent[Any], config: agents.RunConfig) -> str | None:
    model = config.model
    if model is None and agent.handoffs:  # Another agent may give the answer.
        return None
    model = model or agent.model or get_default_model()
    if isinstance(model, str):
        return model_id(model)
    return model_id(getattr(model, "model", None), getattr(getattr(model, "_client", model), "base_url", None))


def _items(message: Message) -> Iterator[dict[str, Any]]:
    """A chat message as the SDK's input items."""
    role, content = message["role"], message.get("content")
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": text_of(message)}
    elif role == "user" and isinstance(content, list):
        yield {"role": role, "content": [_part(part) for part in content]}
    elif content:
        yield {"role": role, "content": text_of(message)}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: Mapping[str, Any]) -> dict[str, Any]:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url, **more}}:
            return {"type": "input_image", "image_url": url, "detail": more.get("detail", "auto")}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    raise unsupported(part)


def as_model(
    council: Council[Any] | Chat, *, agree_on: ByTool | None = None, **options: Unpack[ChatKeywords]
) -> agents.Model:
    """The council as an agent's model, with `Chat`'s options. A turn with no decision raises `NoConsensus`."""
    chat = chat_of(council, agree_on, options)

    async def complete(body: Mapping[str, Any]) -> dict[str, Any]:
        return completion_of(await decided_turn(chat, body), body)

    return agents.OpenAIChatCompletionsModel(MODEL_NAME, client_of(complete))


def guarded(
    agent: agents.Agent[ContextT], guard: Guard, *, facts: Facts = None, subagent: bool = False
) -> agents.Agent[ContextT]:
    """A copy of `agent` whose tool calls `guard` reviews. An ask is an interruption, and the agent reads a denial.

    `facts` is text, or a function of the call and the run's context. With `subagent`, the input is not the user's.
    """
    check_options(guard, facts)
    check_guardable(agent)
    copy = agent.clone(tools=[])
    for tool in cast(list[agents.FunctionTool], agent.tools):
        copy.tools.append(ToolHooks(tool, copy, guard, facts, is_subagent=subagent).guarded_tool())
    return copy


def review_of(interruption: agents.ToolApprovalItem, state: agents.RunState[Any, Any]) -> dict[str, str] | None:
    """The `id`, `action` and `why` of a paused call's review, or None if no guard has reviewed it."""
    note = note_on(interruption, state)
    return None if note is None else note["review"]
