"""The timers of one decision, and the wait for whichever comes first: a timer or a reply."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Hashable
from typing import Generic, TypeVar

import anyio

Name = TypeVar("Name", bound=Hashable)


class Timers(Generic[Name]):
    """Named times, in one heap. A timer that was stopped or replaced stays there, but its ticket no longer counts."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Name]] = []
        self._tickets: dict[Name, int] = {}
        self._new_tickets = itertools.count()

    def set(self, name: Name, due: float) -> None:
        ticket = self._tickets[name] = next(self._new_tickets)
        heapq.heappush(self._heap, (due, ticket, name))

    def stop(self, name: Name) -> None:
        self._tickets.pop(name, None)

    def take_expired(self, now: float) -> list[Name]:
        expired = []
        while self._heap and self._heap[0][0] <= now:
            _, ticket, name = heapq.heappop(self._heap)
            if self._tickets.get(name) == ticket:
                expired.append(name)
        return expired

    def next_due(self) -> float:
        """No timer runs out before this."""
        return self._heap[0][0] if self._heap else math.inf


class Bell:
    """One task waits until it rings, or until a time on the loop's clock. A ring while none waits is lost."""

    _rung: anyio.Event | None = None

    def ring(self) -> None:
        if self._rung is not None:
            self._rung.set()

    async def wait(self, until: float) -> None:
        self._rung = anyio.Event()
        with anyio.CancelScope(deadline=until):
            await self._rung.wait()


class AsyncioBell(Bell):
    """The same on a bare future, since anyio's event and scope would take a tenth of a decision's CPU."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._waiter: asyncio.Future[None] | None = None

    def ring(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, until: float) -> None:
        self._waiter = self._loop.create_future()
        timer = self._loop.call_at(until, self.ring) if until < math.inf else None
        try:
            await self._waiter
        finally:
            if timer is not None:
                timer.cancel()
