"""The open calls and timers of one decision."""

import heapq
import itertools
import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import anyio

from consensus.agent import MAX_PAUSE_SECONDS, AgentError, Reply
from consensus.answers.effort import if_brief
from consensus.driver.case import Case
from consensus.driver.recording import note_prompt
from consensus.machine.effects import Ask, Cancel, Compute, Effect, SetTimer, Wait
from consensus.machine.events import Call, Computed, Event, Expired, Refused, Started, Waited
from consensus.replies import failure, redacted
from consensus.tasks import compute, detach, invoke, loop_caller, loop_clock
from consensus.threads import Allowance

Heard = tuple[Event, str | None]  # An event, and the raw reply that it was read from.

LONG_REPLY_CHARS = 50_000
# After a refusal, the least pause before the next request. It doubles each time.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.05, 5.0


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
        self._refused: dict[Call, Refused] = {}
        # One heap serves every timer. An entry counts only while `_timers` still holds its ticket.
        self._heap: list[tuple[float, int, Call | Waited | None]] = []
        self._timers: dict[Call | Waited | None, int] = {}
        self._tickets = itertools.count()
        self._deadline = math.inf

    def perform(self, effect: Effect) -> None:
        if isinstance(effect, (Ask, Compute)):
            self._cancellers[effect.call] = detach(self._run, effect)
        elif isinstance(effect, SetTimer):
            if effect.call is None:
                self._deadline = self._now() + effect.seconds
            if effect.call is None or (effect.call in self._cancellers and effect.call not in self._queued):
                self._set_timer(effect.call, effect.seconds)
        elif isinstance(effect, Wait):
            self._set_timer(effect.event, self.seconds_left() / 2 if effect.seconds is None else effect.seconds)
        elif isinstance(effect, Cancel) and (cancel := self._forget(effect.call)):
            self._cancelled = True
            cancel()

    def seconds_left(self) -> float:
        return self._deadline - self._now()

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

    def _set_timer(self, name: Call | Waited | None, seconds: float) -> None:
        ticket = self._timers[name] = next(self._tickets)
        heapq.heappush(self._heap, (self._now() + seconds, ticket, name))

    def _expire_timers(self) -> float:
        """Post an event for each timer that has run out, and return when the next one will."""
        now = self._now()
        while self._heap:
            due, ticket, name = self._heap[0]
            if self._timers.get(name) == ticket:
                if due > now:
                    return due
                self._inbox.append((name if isinstance(name, Waited) else Expired(name), None))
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
        if refused := self._refused.get(call):
            self._post((replace(refused, waiting=queued, detail=refused.detail if queued else ""), None))
        if queued:
            self._queued.add(call)
            self._timers.pop(call, None)
        else:
            self._queued.discard(call)
            self._post((Started(call), None))

    async def _run(self, effect: Ask | Compute) -> None:
        call = effect.call
        if call not in self._cancellers:
            return
        self._post((Started(call), None))
        heard: Heard | None
        try:
            if isinstance(effect, Ask):
                heard = await self._ask(effect)
            else:
                heard = await self._compute(effect), None
        except BaseException as error:  # Even `sys.exit()` in an agent is only that seat's fault.
            if _is_closing(error) or (
                call not in self._cancellers and isinstance(error, anyio.get_cancelled_exc_class())
            ):
                raise
            heard = failure(call, error, has_veto=isinstance(effect, Ask) and effect.has_veto), None
        if heard is not None and self._forget(call):
            self._post(heard)

    def _allowance(self, owner: object, call: Call, work: str) -> Allowance:
        return Allowance(owner, (call.seat, work), self._case.plan.keywords["timeout"], partial(self._on_queue, call))

    async def _compute(self, job: Compute) -> Computed:
        case, call = self._case, job.call
        allowance = self._allowance(case.council_plan.protocol, call, call.phase)
        result = await invoke(case.job(call.phase), json.loads(job.argument), allowance=allowance)
        return Computed(call, json.dumps(result))

    async def _ask(self, ask: Ask) -> Heard | None:
        """A request that a rate limit refused is made again, as the same call, until the machine cancels that."""
        case, call = self._case, ask.call
        agent = case.plan.agents[call.seat]
        allowance = self._allowance(agent, call, "answering")
        while call in self._cancellers:
            request = case.request(ask, partial(self._call_on_loop, self._on_queue, call))
            note_prompt(request)
            try:
                reply = await invoke(agent, request, allowance=allowance)
            except AgentError as error:
                if (pause := _pause_after(error)) is None:
                    raise
                await self._wait_out(call, pause, redacted(error.detail))
                continue
            if call not in self._cancellers:
                break
            if case.is_quick(ask, reply):
                with if_brief():
                    return case.hear(ask, reply)
            return await self._read_on_a_thread(ask, reply)
        return None

    async def _read_on_a_thread(self, ask: Ask, reply: object) -> Heard:
        call, agent = ask.call, self._case.plan.agents[ask.call.seat]
        self._refused.pop(call, None)  # It is billed by now, so a wait must not pass for a rate limit's.
        text = reply.answer if type(reply) is Reply else reply
        if type(text) is str and len(text) > LONG_REPLY_CHARS:
            # A flood of these keeps only one thread busy, and no decision waits past its timeout for that.
            allowance = Allowance(agent, (call.seat, "reading at length"), math.inf, lambda queued: None, most=1)
        else:
            allowance = self._allowance(agent, call, "reading")
        return await compute(self._case.hear, ask, reply, allowance=allowance)

    async def _wait_out(self, call: Call, pause: float, detail: str) -> None:
        before = self._refused.get(call, Refused(call, 0)).times
        self._refused[call] = Refused(call, before + 1, detail=detail)
        self._on_queue(call, True)
        await anyio.sleep(max(pause, min(FIRST_PAUSE_SECONDS * 2 ** min(before, 10), LONGEST_PAUSE_SECONDS)))
        self._on_queue(call, False)


def _pause_after(error: Any) -> float | None:
    """`None` unless the error is a refusal that is worth waiting out."""
    if getattr(error, "kind", None) != "rate_limit" or error.billed or error.permanent:
        return None
    pause = float(error.retry_after or 0)
    return pause if pause <= MAX_PAUSE_SECONDS else None


def _is_closing(error: BaseException) -> bool:
    """Python closes a coroutine by raising this in its own frame. An agent's comes up from a deeper one."""
    return isinstance(error, GeneratorExit) and not (error.__traceback__ and error.__traceback__.tb_next)
