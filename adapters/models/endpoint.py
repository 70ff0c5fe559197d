"""What the seats of one server share: clients and a queue. Each model on each key also has a pace of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Hashable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import Any, TypeVar

import anyio
from anyio.lowlevel import RunVar

from consensus.adapters.models.pace import Pace
from consensus.adapters.models.refusals import too_long_a_pause
from consensus.agent import MAX_PAUSE_SECONDS, Request

C = TypeVar("C", bound=AbstractAsyncContextManager[Any])

# Connections belong to the loop that opened them.
_servers: RunVar[dict[str, Endpoint]] = RunVar("consensus.endpoints")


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
    def __init__(self, concurrency: int) -> None:
        self._slots = anyio.CapacityLimiter(concurrency)
        self._lanes: defaultdict[Hashable, Lane] = defaultdict(Lane)
        self._clients: dict[Hashable, Any] = {}
        self._closing = AsyncExitStack()
        self._lifetime = self._live()

    @classmethod
    async def shared(cls, base_url: str, concurrency: int) -> Endpoint:
        """This loop's endpoint for `base_url`. The lowest limit that any of its seats gives holds for all."""
        servers = _servers.get({})
        endpoint = servers.get(base_url)
        if endpoint is None:
            _servers.set(servers)
            endpoint = servers[base_url] = cls(concurrency)
            await anext(endpoint._lifetime)
        if concurrency < endpoint._slots.total_tokens:
            endpoint._slots.total_tokens = concurrency
        return endpoint

    async def _live(self) -> AsyncGenerator[None]:
        """Both asyncio and trio finalise suspended generators as they shut down, which closes the clients."""
        servers = _servers.get()
        try:
            yield
        finally:
            servers.clear()
            with anyio.CancelScope(shield=True):
                await self._closing.aclose()

    async def opened(self, name: Hashable, build: Callable[[], C]) -> C:
        """The client of this name, which stays open for as long as the loop runs."""
        if name not in self._clients:
            self._clients[name] = build()
            with anyio.CancelScope(shield=True):
                await self._closing.enter_async_context(self._clients[name])
        client: C = self._clients[name]
        return client

    def lane(self, key: str | None, model: str) -> Lane:
        return self._lanes[key, model]

    async def take_turn(self, request: Request, lane: Lane) -> int:
        """Wait for the lane's pace and a free slot, which `end_turn` gives back. Returns the pace's spell."""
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

    def end_turn(self) -> None:
        self._slots.release()
