"""LangChain and LangGraph, both ways (extra `langchain`)."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack
from uuid import uuid4

from consensus.adapters.completion import completion_of
from consensus.adapters.frameworks.failures import OptionRefused
from consensus.adapters.frameworks.guarding.gate import Facts, check_options
from consensus.adapters.frameworks.sdk_retries import stop_first_retries
from consensus.adapters.frameworks.seat import FrameworkSeat, Watch, sampled
from consensus.adapters.frameworks.shared import MODEL_NAME, chat_of, decided_turn
from consensus.agent import Agent, AgentError, Request
from consensus.council.chat.chat import ByTool, ChatKeywords
from consensus.council.council import Council
from consensus.council.guard.guard import Guard
from consensus.errors import require_extra
from consensus.protocols.tools import Chat, NoConsensus, ToolCall
from consensus.tasks import run_sync

require_extra("langchain", "langchain_core")

from langchain_core.exceptions import ContextOverflowError  # noqa: E402
from langchain_core.language_models import BaseChatModel, LanguageModelInput  # noqa: E402
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages  # noqa: E402
from langchain_core.outputs import ChatGeneration, ChatResult  # noqa: E402
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig  # noqa: E402
from langchain_core.utils.function_calling import convert_to_openai_tool  # noqa: E402

from consensus.adapters.frameworks.langchain_parts import (  # noqa: E402
    clients_of,
    model_of,
    prompts_of,
    sampling_of,
    server_of,
)
from consensus.adapters.frameworks.langchain_watch import WatchingCallback, fault_of  # noqa: E402

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

__all__ = ["as_model", "as_seat", "guarded"]

_ANY_SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}


def as_seat(runnable: Runnable[Any, Any], *, input: Callable[[Request], Any] | None = None) -> Agent:
    """A chat model, a chain or a graph as a seat. `input` makes its input, if that is not a list of messages."""
    is_graph, base_url = hasattr(runnable, "get_state"), server_of(runnable)
    for client in clients_of(runnable):
        stop_first_retries(client)

    async def run(request: Request, watch: Watch) -> Any:
        watch.base_url = base_url
        # "nostream" keeps a ballot out of the app's stream of messages.
        config: RunnableConfig = {"callbacks": [WatchingCallback(watch)], "tags": ["nostream"]}
        if getattr(runnable, "checkpointer", None):
            config["configurable"] = {"thread_id": str(uuid4())}  # In one thread, seats would read each other (S4).
        if input:
            given = input(request)
        elif is_graph:
            given = {"messages": sampled(request)}
        else:
            given = sampled(request)
        if is_graph:
            return _unless_an_error(_final(await runnable.ainvoke(given, config, context=request.context)), watch)
        model = _with_tools(runnable, request, watch)
        if watch.schema and (enforcing := _enforcing(runnable, watch.schema)):
            model, watch.is_option_sent = model.bind(**enforcing), True
        return _unless_an_error(_answer(await model.ainvoke(given, config)), watch)

    name = getattr(runnable, "model_name", None) or getattr(runnable, "name", None)
    with warnings.catch_warnings(action="ignore"):  # Of a fallback to tools, which is not used.
        takes_schema = input is None and bool(_enforcing(runnable, _ANY_SCHEMA))
    proposes_calls = hasattr(runnable, "bind_tools")
    return FrameworkSeat(
        name,
        run,
        model_of(runnable),
        instructions=prompts_of(runnable),
        sampling=sampling_of(runnable),
        proposes_calls=proposes_calls,
        takes_schema=takes_schema,
    )


def _enforcing(runnable: Runnable[Any, Any], schema: dict[str, Any]) -> Mapping[str, Any]:
    """The arguments with which a chat model's integration has `schema` enforced, if it has a way and no format yet."""
    model, own = (runnable.bound, runnable.kwargs) if isinstance(runnable, RunnableBinding) else (runnable, {})
    if not isinstance(model, BaseChatModel):
        return {}
    own = {**vars(model), **getattr(model, "model_kwargs", {}), **own}
    if any(own.get(name) for name in ("tools", "response_format", "format")):
        return {}
    strict = {"strict": True} if "strict" in inspect.signature(model.with_structured_output).parameters else {}
    try:
        chain = model.with_structured_output({**schema, "title": "ballot"}, method="json_schema", **strict)
    except (NotImplementedError, ValueError, TypeError):
        return {}
    arguments: Mapping[str, Any] = getattr(getattr(chain, "first", None), "kwargs", {})
    return {} if arguments.keys() & {"tools", "tool_choice"} else arguments


def _with_tools(model: Any, request: Request, watch: Watch) -> Any:
    if not request.tools:
        return model
    choice = watch.tool_choice
    # Of the ways to force a call, a name and "any" are those that every provider's integration takes.
    forced = None
    if isinstance(choice, Mapping):
        forced = choice["function"]["name"]
    elif choice == "required":
        forced = "any"
    if forced is None:
        return model.bind_tools(list(request.tools))
    watch.is_option_sent = True
    try:
        return model.bind_tools(list(request.tools), tool_choice=forced)
    except (NotImplementedError, ValueError, TypeError) as error:
        raise OptionRefused(str(error)) from error


def _unless_an_error(answer: Any, watch: Watch) -> Any:
    """When `ModelRetryMiddleware` gives up, it passes the error off as the model's reply."""
    for error in reversed(watch.errors):
        if isinstance(answer, str) and f"{type(error).__name__}: {error}" in answer:
            raise error
    return answer


def _final(state: Any) -> Any:
    if not isinstance(state, Mapping):
        return state
    if state.get("__interrupt__"):
        raise AgentError("interrupted", "The graph stopped to ask for input, which a seat cannot get.", permanent=True)
    for key in ("structured_response", "answer"):
        if state.get(key) is not None:
            return _answer(state[key])
    if not state.get("messages"):
        return state
    if not isinstance(last := state["messages"][-1], AIMessage) or last.tool_calls:
        raise AgentError("bad_response", "The graph ended without a final reply from its model.")
    return _answer(last)


def _answer(result: Any) -> Any:
    if not isinstance(result, AIMessage):
        return str(result) if isinstance(result, str) else result  # `StrOutputParser` gives a subclass.
    if fault := fault_of(result):  # The callback sees no model that a node calls by itself.
        raise fault
    if result.invalid_tool_calls:
        raise AgentError("unreadable", "the arguments of a tool call are not valid JSON")
    return [ToolCall(call["name"], call["args"]) for call in result.tool_calls] or str(result.text)


def as_model(
    council: Council[Any] | Chat, *, agree_on: ByTool | None = None, **options: Unpack[ChatKeywords]
) -> BaseChatModel:
    """The council as a chat model, with `Chat`'s options. A turn with no decision raises `NoConsensus`."""
    return _CouncilChatModel(chat=chat_of(council, agree_on, options))


def guarded(guard: Guard, *, facts: Facts = None, subagent: bool = False) -> "AgentMiddleware[Any, Any]":
    """Middleware whose tool calls `guard` reviews. An ask is an interrupt, and a denial a tool's error. List it last.

    `facts` is text, or a function of the call and the `ToolRuntime`. With `subagent`, the input is not the user's.
    """
    check_options(guard, facts)
    require_extra("langchain", "langchain", "langgraph")  # The rest of this module needs only langchain-core.
    from consensus.adapters.frameworks.guarding.langchain_middleware import GuardMiddleware

    return GuardMiddleware(guard, facts, is_subagent=subagent)


class _LangChainOverflow(NoConsensus, ContextOverflowError):
    pass


class _CouncilChatModel(BaseChatModel):
    chat: Any
    cache: bool = False  # LangChain's cache could not tell two councils apart. The journal is the record.

    @property
    def _llm_type(self) -> str:
        return "consensus"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, strict: bool | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        if tool_choice in ("any", True):
            tool_choice = "required"
        elif isinstance(tool_choice, str) and tool_choice not in ("auto", "none", "required"):
            tool_choice = {"type": "function", "function": {"name": tool_choice}}
        converted = [convert_to_openai_tool(tool, strict=strict) for tool in tools]
        return self.bind(tools=converted, tool_choice=tool_choice or None, **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return run_sync(self._agenerate(messages, stop, **kwargs))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        body = {"messages": convert_to_openai_messages(messages), "stop": stop, **kwargs}
        reply = completion_of(await decided_turn(self.chat, body, _LangChainOverflow), body)
        choice, usage = reply["choices"][0], reply["usage"]
        message = AIMessage(
            choice["message"]["content"] or "",
            additional_kwargs={"tool_calls": calls} if (calls := choice["message"].get("tool_calls")) else {},
            usage_metadata={
                "input_tokens": usage["prompt_tokens"],
                "output_tokens": usage["completion_tokens"],
                "total_tokens": usage["total_tokens"],
            },
            # With a "model_provider" here, LangChain would take the seats' total for the size of the conversation.
            response_metadata={
                "model_name": MODEL_NAME,
                "finish_reason": choice["finish_reason"],
                "consensus": reply["consensus"],
            },
        )
        return ChatResult(generations=[ChatGeneration(message=message)])
