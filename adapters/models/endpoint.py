"""What the seats of one server share: a client, a queue, and the pauses that the server asks for."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import TYPE_CHECKING, Any

import anyio
from anyio.lowlevel import RunVar

from consensus.agent import AgentError, Request

if TYPE_CHECKING:
    from openai import AsyncOpenAI

MAX_BODY_BYTES = 16_000_000
MAX_PAUSE_SECONDS = 120.0

# Connections belong to the loop that opened them.
_servers: RunVar[dict[str, Endpoint]] = RunVar("consensus.endpoints")


class Endpoint:
    def __init__(self, base_url: str, concurrency: int) -> None:
        import openai

        # Each request brings its own key. The machine owns retries and time.
        self.client: AsyncOpenAI = openai.AsyncOpenAI(base_url=base_url, api_key="unused", max_retries=0, timeout=None)
        self._slots = anyio.CapacityLimiter(concurrency)
        self._paused_until: dict[str | None, float] = {}  # By key, since rate limits are per account.
        self._lifetime = self._live()

    @classmethod
    async def shared(cls, base_url: str, concurrency: int) -> Endpoint:
        """This loop's endpoint for `base_url`. The lowest limit that any of its seats gives holds for all."""
        servers = _servers.get({})
        endpoint = servers.get(base_url)
        if endpoint is None:
            _servers.set(servers)
            endpoint = servers[base_url] = cls(base_url, concurrency)
            await anext(endpoint._lifetime)
        if concurrency < endpoint._slots.total_tokens:
            endpoint._slots.total_tokens = concurrency
        return endpoint

    async def _live(self) -> AsyncGenerator[None]:
        """Both asyncio and trio finalise suspended generators as they shut down, which closes the client."""
        servers = _servers.get()
        try:
            yield
        finally:
            servers.clear()
            with anyio.CancelScope(shield=True):
                await self.client.close()

    def pause(self, key: str | None, seconds: float) -> None:
        self._paused_until[key] = max(self._paused_until.get(key, 0.0), anyio.current_time() + seconds)

    async def post(self, request: Request, key: str | None, body: dict[str, Any], headers: Mapping[str, Any]) -> bytes:
        """Queue, then send. Raises the SDK's errors."""
        await self._take_slot(request, key)
        try:
            completions = self.client.chat.completions.with_streaming_response
            content = bytearray()
            # As `extra_body`, the request skips the SDK's slow walk over its type annotations.
            async with completions.create(model="", messages=[], extra_body=body, extra_headers=headers) as response:
                async for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_BODY_BYTES:
                        raise AgentError("bad_response", f"the response is over {MAX_BODY_BYTES:,} bytes")
            return bytes(content)
        finally:
            self._slots.release()

    async def _take_slot(self, request: Request, key: str | None) -> None:
        if self._pause_left(key) <= 0:
            with suppress(anyio.WouldBlock):
                return self._slots.acquire_nowait()
        with request.queued():
            while True:
                if (left := self._pause_left(key)) > MAX_PAUSE_SECONDS:
                    detail = f"the server asks for a pause of {left:.0f} s. Try again after that."
                    raise AgentError("rate_limit", detail, permanent=True, billed=False)
                await anyio.sleep(max(left, 0))
                await self._slots.acquire()
                if self._pause_left(key) <= 0:
                    return
                self._slots.release()

    def _pause_left(self, key: str | None) -> float:
        return self._paused_until[key] - anyio.current_time() if key in self._paused_until else 0.0


def credential_headers(key: str | None, *, ambient: bool) -> dict[str, Any]:
    """The SDK sends what it finds in the environment to any server. Only the default endpoint gets that."""
    from openai import omit

    headers: dict[str, Any] = {}
    if not ambient:
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
        headers = {name: omit for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name}
    return {**headers, "Authorization": f"Bearer {key}" if key else omit}


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The pause that a response asks for, in seconds."""
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) / unit) < 1e9:
                return seconds
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time())
    return None
