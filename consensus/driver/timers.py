"""The timers of one decision."""

import heapq
import itertools
import math
from collections.abc import Hashable
from typing import Generic, TypeVar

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
