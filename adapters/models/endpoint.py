"""What the seats of one server share: clients and a queue. Each model on each key also has a pace of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Hashable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, TypeVar

import anyio
from anyio.lowlevel import RunVar

from consensus.adapters.models.pace import Pace
from consensus.adapters.models.refusals import too_long_a_pause
from consensus.agent import MAX_PAUSE_SECONDS, Request
from consensus.forks import IMPORT_SECONDS, delaying_forks
from consensus.tasks import loop_clock

C = TypeVar("C", bound=AbstractAsyncContextManager[Any])

# Connections belong to the loop that opened them.
_servers: RunVar[dict[str, Endpoint]] = RunVar("consensus.endpoints")


class Lane:
    """The calls to one model with one key, which is how providers count a rate limit. They go in order of arrival."""

    def __init__(self) -> None:
        self.pace, self.turn, self.now = Pace(), anyio.Lock(fast_acquire=True), loop_clock()

    def pause(self, seconds: float) -> None:
        self.pace.paused_until = max(self.pace.paused_until, self.now() + seconds)

    def wait(self) -> float:
        """Seconds until the next call may go."""
        now = self.now()
        if (left := self.pace.paused_until - now) > MAX_PAUSE_SECONDS:
            raise too_long_a_pause(left)
        return self.pace.wait(now)


class Endpoint:
    def __init__(self, concurrency: int) -> None:
        self._slots, self._limit = anyio.Semaphore(concurrency, fast_acquire=True), concurrency
        self._surplus = 0  # Slots that are in use, and that go once they are free.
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
        if concurrency < endpoint._limit:
            endpoint._lower_limit(concurrency)
        return endpoint

    def _lower_limit(self, limit: int) -> None:
        self._surplus, self._limit = self._surplus + self._limit - limit, limit
        while self._surplus and self._slots.value:
            self._slots.acquire_nowait()
            self._surplus -= 1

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
            with delaying_forks(IMPORT_SECONDS):  # The first client imports its transport.
                self._clients[name] = build()
            with anyio.CancelScope(shield=True):
                await self._closing.enter_async_context(self._clients[name])
        client: C = self._clients[name]
        return client

    def lane(self, key: str | None, model: str) -> Lane:
        return self._lanes[key, model]

    async def take_turn(self, request: Request, lane: Lane) -> int:
        """Wait for the lane's pace and a free slot, which `end_turn` gives back. Returns the request's number."""
        is_unpaced = lane.wait() <= 0 and not lane.turn.locked()
        if is_unpaced and self._slots.value:
            self._slots.acquire_nowait()
            return lane.pace.send(lane.now())
        with request.queued():
            # The lock lets one call go in each turn of the loop, so only a lane that must keep a pace uses it.
            if is_unpaced:
                await self._slots.acquire()
                if lane.pace.wait(now := lane.now()) <= 0 and not lane.turn.locked():
                    return lane.pace.send(now)
                self.end_turn()
            async with lane.turn:
                while True:
                    if (seconds := lane.wait()) > 0:
                        await anyio.sleep(seconds)
                    await self._slots.acquire()
                    if lane.pace.wait(now := lane.now()) <= 0:
                        return lane.pace.send(now)
                    self.end_turn()

    def end_turn(self) -> None:
        if self._surplus:
            self._surplus -= 1
        else:
            self._slots.release()
