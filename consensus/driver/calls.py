"""The open calls and timers of one decision."""

import heapq
import itertools
import json
import math
from collections.abc import Callable
from functools import partial

import anyio

from consensus.council.case import Case, failure
from consensus.driver.tasks import detach, invoke, loop_caller, loop_clock
from consensus.machine.effects import Ask, Cancel, Compute, Effect, SetTimer
from consensus.machine.events import Call, Computed, Event, Expired, Started

Heard = tuple[Event, str | None]  # An event, and the raw reply that it was read from.


class Calls:
    """Performs effects, and collects the events that come of them."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._cancellers: dict[Call, Callable[[], object]] = {}
        self._cancelled = False
        self._inbox: list[Heard] = []
        self._wake: anyio.Event | None = None
        self._call_on_loop, self._now = loop_caller(), loop_clock()
        self._queued: set[Call] = set()
        # One heap serves every timer. An entry counts only while `_timers` still holds its ticket.
        self._heap: list[tuple[float, int, Call | None]] = []
        self._timers: dict[Call | None, int] = {}
        self._tickets = itertools.count()

    def perform(self, effect: Effect) -> None:
        if isinstance(effect, (Ask, Compute)):
            self._cancellers[effect.call] = detach(self._run, effect)
        elif isinstance(effect, SetTimer):
            if effect.call is None or (effect.call in self._cancellers and effect.call not in self._queued):
                ticket = self._timers[effect.call] = next(self._tickets)
                heapq.heappush(self._heap, (self._now() + effect.seconds, ticket, effect.call))
        elif isinstance(effect, Cancel) and (cancel := self._forget(effect.call)):
            self._cancelled = True
            cancel()

    async def next_events(self) -> list[Heard]:
        """Wait for at least one event. Replies that have arrived come before timers that have run out."""
        while True:
            due = self._expire_timers()
            if self._inbox:
                heard, self._inbox = self._inbox, []
                return heard
            self._wake = anyio.Event()
            with anyio.CancelScope(deadline=due):
                await self._wake.wait()

    async def close(self) -> None:
        for call in list(self._cancellers):
            self.perform(Cancel(call))
        if self._cancelled:
            await anyio.lowlevel.cancel_shielded_checkpoint()  # Lets the cancellations land before `decide` returns.

    def _expire_timers(self) -> float:
        """Post an event for each timer that has run out, and return when the next one will."""
        now = self._now()
        while self._heap:
            due, ticket, call = self._heap[0]
            if self._timers.get(call) == ticket:
                if due > now:
                    return due
                self._inbox.append((Expired(call), None))
            heapq.heappop(self._heap)
        return math.inf

    def _forget(self, call: Call) -> Callable[[], object] | None:
        self._timers.pop(call, None)
        return self._cancellers.pop(call, None)

    def _post(self, heard: Heard) -> None:
        self._inbox.append(heard)
        if self._wake is not None:
            self._wake.set()
            self._wake = None

    def _on_queue(self, call: Call, queued: bool) -> None:
        if queued:
            self._queued.add(call)
            self._timers.pop(call, None)
        else:
            self._queued.discard(call)
            self._post((Started(call), None))

    async def _run(self, effect: Ask | Compute) -> None:
        case, call = self._case, effect.call
        if call not in self._cancellers:
            return
        self._post((Started(call), None))
        heard: Heard
        try:
            if isinstance(effect, Ask):
                request = case.request(effect, partial(self._call_on_loop, self._on_queue, call))
                reply = await invoke(case.plan.agents[call.seat], request)
                if call not in self._cancellers:
                    return
                heard = case.hear(effect, reply)
            else:
                job = case.job(call.phase)
                heard = Computed(call, json.dumps(await invoke(job, json.loads(effect.argument)))), None
        except GeneratorExit:
            raise
        except BaseException as error:  # Even `sys.exit()` in an agent is only that seat's fault.
            if call not in self._cancellers and isinstance(error, anyio.get_cancelled_exc_class()):
                raise
            heard = failure(call, error), None
        if self._forget(call):
            self._post(heard)
