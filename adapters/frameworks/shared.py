"""What the framework adapters share: a council behind an OpenAI client."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from consensus.adapters.completion import case_of, event_stream
from consensus.adapters.lost_seats import overflowed_seats
from consensus.council.chat.chat import ByTool, ChatKeywords
from consensus.council.council import Council
from consensus.outcome import Decided, Outcome, Undecided
from consensus.protocols.tools import Chat, NoConsensus, Turn

if TYPE_CHECKING:
    from openai import AsyncOpenAI

MODEL_NAME = "council"


def chat_of(council: Council[Any] | Chat, agree_on: ByTool | None, options: ChatKeywords) -> Chat:
    if not isinstance(council, Chat):
        return Chat(council, agree_on=agree_on, **options)
    if agree_on or options:
        raise ValueError("This Chat has its options already. Give them all to it, or pass a Council.")
    return council


async def decided_turn(chat: Chat, body: Mapping[str, Any], overflow: type[NoConsensus] = NoConsensus) -> Decided[Turn]:
    """`overflow` is the error on which the framework shortens its conversation, and asks again."""
    outcome: Outcome[Turn] = await chat.repeats.decide(case_of(chat, body, id=None))
    if not isinstance(outcome, Undecided):
        return outcome
    if overflowed_seats(outcome, chat.plan):
        raise overflow(outcome)
    raise NoConsensus(outcome)


def client_of(complete: Callable[[Mapping[str, Any]], Awaitable[Mapping[str, Any]]]) -> AsyncOpenAI:
    """A client whose requests never leave the process. With it, a framework converts messages as it always does."""
    import httpx2
    from openai import AsyncOpenAI

    async def answer(request: httpx2.Request) -> httpx2.Response:
        body = json.loads(request.content)
        reply = await complete(body)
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
