"""Posting to a chat-completions server through the `openai` SDK, as cheaply as that allows."""

import concurrent.futures.thread  # noqa: F401 (aiohttp's first request would import it, perhaps during a fork)
import json
import os
from collections.abc import Mapping
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any

from consensus.adapters.models.http_client import http_client, httpx_module, is_seat_calling
from consensus.adapters.models.refusals import ErrorResponse
from consensus.agent import AgentError
from consensus.tasks import asyncio_loop

if TYPE_CHECKING:
    from openai import RequestOptions

MAX_BODY_BYTES = 8_000_000
MAX_ERROR_BYTES = 50_000

# The SDK makes a deep copy of each default that it has to fill in.
_OPTIONS: "RequestOptions" = {"max_retries": 0, "timeout": None, "idempotency_key": "", "security": {}}


def import_sdk() -> None:
    import aiohttp  # noqa: F401
    import openai  # noqa: F401


class Transport:
    def __init__(self, base_url: str) -> None:
        import openai

        # aiohttp takes half the CPU time of httpx, but needs asyncio.
        kind = openai.DefaultAioHttpClient if asyncio_loop() else openai.DefaultAsyncHttpxClient
        client = http_client(kind, base_url, _raise_on_error)
        # Each request brings its own key. The machine owns retries and time.
        self._client = openai.AsyncOpenAI(
            base_url=base_url, api_key="unused", max_retries=0, timeout=None, http_client=client
        )
        self._url = f"{base_url}/chat/completions"
        self._raw = httpx_module().Response
        # Headers take most of the SDK's time. The client's own are optional, and these only describe this machine.
        client.headers.clear()
        idle = (*self._client.platform_headers(), "X-Stainless-Async", "x-stainless-retry-count")
        self._omitted = dict.fromkeys(idle, openai.omit)

    async def __aenter__(self) -> "Transport":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def post(self, body: Mapping[str, Any], headers: Mapping[str, Any], query: Mapping[str, str]) -> bytes:
        """Raises the SDK's errors, of which one may be caused by an `ErrorResponse`."""
        calling = is_seat_calling.set(True)
        try:
            # As bytes, the request skips the SDK's walk over its type annotations, and the reply its models.
            response = await self._client.post(
                self._url,
                content=json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"),
                options={**_OPTIONS, "headers": {**self._omitted, **headers}, "params": query},
                cast_to=self._raw,
                stream=True,
            )
        finally:
            is_seat_calling.reset(calling)
        try:
            content = await _read(response, MAX_BODY_BYTES)
        finally:
            await response.aclose()
        if len(content) > MAX_BODY_BYTES:
            raise AgentError("bad_response", f"the response is over {MAX_BODY_BYTES:,} bytes")
        return content


async def _read(response: Any, most: int) -> bytes:
    """Stops once there is more than `most`."""
    content = bytearray()
    stream = response.aiter_bytes() if "content-encoding" in response.headers else aiter(response.stream)
    async with aclosing(stream) as chunks:
        async for chunk in chunks:
            content += chunk
            if len(content) > most:
                break
    return bytes(content)


async def _raise_on_error(response: Any) -> None:
    """The SDK would read and parse all of an error's body, however large."""
    if response.is_error:
        content = b""
        with suppress(Exception):  # The status stands, even if its body breaks off.
            content = (await _read(response, MAX_ERROR_BYTES))[:MAX_ERROR_BYTES]
        body: object = content.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            body = json.loads(content)
        raise ErrorResponse(response.status_code, response.headers, body)


def without_ambient_headers(maker: str, omit: object) -> dict[str, Any]:
    """An SDK sends what it finds in the environment to any server. These headers, with its own `omit`, stop that."""
    lines = os.environ.get(f"{maker.upper()}_CUSTOM_HEADERS", "").split("\n")
    names = ("OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in lines))
    return dict.fromkeys(filter(None, names), omit)
