"""Posting to a chat-completions server on the `openai` SDK's HTTP client. The rest of the SDK would double the cost."""

import concurrent.futures.thread  # noqa: F401 (aiohttp's first request would import it, perhaps during a fork)
import json
import os
from collections.abc import Mapping
from contextlib import aclosing, suppress
from typing import Any

from consensus.adapters.models.http_client import http_client, httpx_module, is_seat_calling
from consensus.adapters.models.refusals import ErrorResponse
from consensus.agent import AgentError
from consensus.tasks import asyncio_loop

MAX_BODY_BYTES = 8_000_000
MAX_ERROR_BYTES = 50_000

_ABOUT_THIS_MACHINE = "x-stainless-"


def import_sdk() -> None:
    import aiohttp  # noqa: F401
    import openai  # noqa: F401


class Transport:
    def __init__(self, base_url: str) -> None:
        import openai

        # aiohttp takes half the CPU time of httpx, but needs asyncio.
        kind = openai.DefaultAioHttpClient if asyncio_loop() else openai.DefaultAsyncHttpxClient
        self._client = http_client(kind, base_url, _raise_on_error)
        self._client.timeout = None  # The machine owns time.
        self._httpx = httpx_module()
        self._url = self._httpx.URL(f"{base_url}/chat/completions")
        # These include what the SDK finds in the environment. Each request brings its own key.
        sdk = openai.AsyncOpenAI(base_url=base_url, api_key="unused", http_client=self._client)
        usual = in_lower_case(sdk.default_headers)
        self._headers = {name: value for name, value in usual.items() if not name.startswith(_ABOUT_THIS_MACHINE)}

    async def __aenter__(self) -> "Transport":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def post(self, body: Mapping[str, Any], headers: dict[str, Any], query: Mapping[str, str]) -> bytes:
        """`headers` are in lower case, and one whose value is not text is left out."""
        request = self._httpx.Request(
            "POST",
            self._url,
            params=query or None,
            headers={name: value for name, value in (self._headers | headers).items() if isinstance(value, str)},
            content=json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"),
        )
        if self._client.cookies:  # A gateway may keep a client on one server by them.
            self._client.cookies.set_cookie_header(request)
        calling = is_seat_calling.set(True)
        try:
            response = await self._client.send(request, stream=True)
        finally:
            is_seat_calling.reset(calling)
        try:
            content = await _read(response, MAX_BODY_BYTES)
        finally:
            await response.aclose()
        if len(content) > MAX_BODY_BYTES:
            raise AgentError("bad_response", f"the response is over {MAX_BODY_BYTES:,} bytes")
        return content


def in_lower_case(headers: Mapping[str, Any]) -> dict[str, Any]:
    return {name.lower(): value for name, value in headers.items()}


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
    """Only the start of an error's body is read, however large it is."""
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
