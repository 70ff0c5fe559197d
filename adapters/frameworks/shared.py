"""What the framework adapters share: a council behind an OpenAI client."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from consensus.adapters.completion import complete, event_stream
from consensus.council.chat.chat import ByTool, ChatKeywords
from consensus.council.council import Council
from consensus.protocols.tools import Chat

if TYPE_CHECKING:
    from openai import AsyncOpenAI

MODEL_NAME = "council"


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
