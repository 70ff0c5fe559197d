"""What the seats of one server share: a client and a queue. Each model on each key also has a pace of its own."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import TYPE_CHECKING, Any

import anyio
from anyio.lowlevel import RunVar

from consensus.adapters.models.pace import Pace
from consensus.agent import MAX_PAUSE_SECONDS, AgentError, Request

if TYPE_CHECKING:
    from openai import AsyncOpenAI

MAX_BODY_BYTES = 8_000_000
MAX_ERROR_BYTES = 50_000

# Connections belong to the loop that opened them.
_servers: RunVar[dict[str, Endpoint]] = RunVar("consensus.endpoints")


class ErrorResponse(Exception):
    """A status of 400 or more. `body` is the start of what came with it, as JSON data if that is what it is."""

    def __init__(self, status: int, headers: Mapping[str, str], content: bytes) -> None:
        self.status, self.pause = status, retry_after(headers)
        self.body: object = content.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            self.body = json.loads(content)


async def _raise_on_error(response: Any) -> None:
    """The SDK would read and parse all of an error's body, however large."""
    if response.is_error:
        content = b""
        with suppress(Exception):  # The status stands, even if its body breaks off.
            async with aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    if len(content := content + chunk[:MAX_ERROR_BYTES]) >= MAX_ERROR_BYTES:
                        break
        raise ErrorResponse(response.status_code, response.headers, content)


class Lane:
    """The calls to one model with one key, which is how providers count a rate limit. They go in order of arrival."""

    def __init__(self) -> None:
        self.pace, self.turn = Pace(), anyio.Lock()

    def pause(self, seconds: float) -> None:
        self.pace.paused_until = max(self.pace.paused_until, anyio.current_time() + seconds)

    def wait(self) -> float:
        """Seconds until the next call may go."""
        now = anyio.current_time()
        if (left := self.pace.paused_until - now) > MAX_PAUSE_SECONDS:
            raise too_long_a_pause(left)
        return self.pace.wait(now)


class Endpoint:
    def __init__(self, base_url: str, concurrency: int) -> None:
        import openai

        # Each request brings its own key. The machine owns retries and time.
        http_client = openai.DefaultAsyncHttpxClient(event_hooks={"response": [_raise_on_error]})
        self.client: AsyncOpenAI = openai.AsyncOpenAI(
            base_url=base_url, api_key="unused", max_retries=0, timeout=None, http_client=http_client
        )
        self._slots = anyio.CapacityLimiter(concurrency)
        self._lanes: defaultdict[tuple[str | None, str], Lane] = defaultdict(Lane)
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

    def lane(self, key: str | None, model: str) -> Lane:
        return self._lanes[key, model]

    async def take_turn(self, request: Request, lane: Lane) -> int:
        """Wait for the lane's pace and a free slot, which `post` gives back. Returns the pace's spell."""
        if lane.wait() <= 0 and not lane.turn.locked():
            with suppress(anyio.WouldBlock):
                self._slots.acquire_nowait()
                return lane.pace.send(anyio.current_time())
        with request.queued():
            async with lane.turn:
                while True:
                    await anyio.sleep(max(lane.wait(), 0))
                    await self._slots.acquire()
                    if lane.pace.wait(now := anyio.current_time()) <= 0:
                        return lane.pace.send(now)
                    self._slots.release()

    async def post(self, body: dict[str, Any], headers: Mapping[str, Any]) -> bytes:
        """Send, after `take_turn`. Raises the SDK's errors, of which one may be caused by an `ErrorResponse`."""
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


def too_long_a_pause(seconds: float) -> AgentError:
    detail = f"the server asks for a pause of {seconds:.0f} s. Try again after that."
    return AgentError("rate_limit", detail, permanent=True, billed=False)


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
