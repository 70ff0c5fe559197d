"""What the framework adapters share: a seat that runs a framework's agent, and a council behind an OpenAI client."""

from __future__ import annotations

import copy
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from consensus.adapters.completion import complete, event_stream
from consensus.adapters.models.refusals import server_fault
from consensus.agent import AgentError, Message, Reply, Request
from consensus.council.council import Council
from consensus.machine.budget import Usage
from consensus.protocols.tools import Chat
from consensus.protocols.tools.chat import ByTool, ChatKeywords

if TYPE_CHECKING:
    from openai import AsyncOpenAI

MODEL_NAME = "council"


@dataclass
class Spending:
    """The tokens of one run, which are counted even if it fails."""

    input_tokens: int = 0
    output_tokens: int = 0

    def add(self, input_tokens: int, output_tokens: int) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens


@dataclass(frozen=True)
class FrameworkSeat:
    """Turns what a framework's run returns or raises into a reply or a fault."""

    name: str | None
    run: Callable[[Request, Spending], Awaitable[Any]]
    model_id: str | None
    proposes_calls: bool = False

    async def __call__(self, request: Request) -> Reply:
        if request.tools and not self.proposes_calls:
            detail = "An agent runs tools, and cannot propose a call of the app's. Seat its model instead."
            raise AgentError("unsupported", detail, permanent=True, billed=False)
        meter = Spending()
        try:
            answer = await self.run(request, meter)
        except Exception as error:
            fault = _fault(error)
            fault.usage = Usage(**vars(meter))
            raise fault from error
        return Reply(answer, **vars(meter))


def _fault(error: Exception) -> AgentError:
    if isinstance(error, AgentError):
        return error
    if isinstance(status := getattr(error, "status_code", None), int):
        return server_fault(status, {"message": str(error), "code": getattr(error, "code", None)}, "The agent's server")
    return AgentError("error", f"{type(error).__name__}: {error}")


def cut_off() -> AgentError:
    return AgentError("cut_off", "the reply hit its token cap; it must be shorter, or the cap higher")


def sampled(request: Request) -> list[Message]:
    """The request's messages, marked with its seed. Otherwise a cache would give every seat the same reply."""
    messages = copy.deepcopy(request.messages)
    if asked := next((message for message in reversed(messages) if message["role"] == "user"), None):
        mark = f"\n\n(Sample {request.seed}.)"
        content = asked.get("content") or ""
        asked["content"] = content + mark if isinstance(content, str) else [*content, {"type": "text", "text": mark}]
    return messages


def chat_of(council: Council[Any] | Chat, agree_on: ByTool | None, options: ChatKeywords) -> Chat:
    if not isinstance(council, Chat):
        return Chat(council, agree_on=agree_on, **options)
    if agree_on or options:
        raise ValueError("This Chat has its options already. Give them all to it, or pass a Council.")
    return council


def client_of(chat: Chat) -> AsyncOpenAI:
    """A client whose requests never leave the process. With it, a framework converts messages as it always does."""
    import httpx2
    from openai import AsyncOpenAI

    async def answer(request: httpx2.Request) -> httpx2.Response:
        body = json.loads(request.content)
        reply = await complete(chat, body)
        if not body.get("stream"):
            return httpx2.Response(200, json=reply)
        events = event_stream(reply, include_usage=True)
        return httpx2.Response(200, content=events, headers={"content-type": "text/event-stream"})

    return AsyncOpenAI(
        base_url="http://council.invalid/v1",
        api_key="unused",
        max_retries=0,
        http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(answer)),
    )
