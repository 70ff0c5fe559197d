"""The open calls and timers of one decision."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import anyio

from consensus.agent import MAX_PAUSE_SECONDS, AgentError, Reply
from consensus.answers.effort import if_brief
from consensus.driver.case import Case
from consensus.driver.hearing import hear, is_small
from consensus.driver.loops import running_loop
from consensus.driver.recording import note_prompt
from consensus.driver.timers import Timers
from consensus.machine.effects import Ask, Cancel, Compute, Effect, SetTimer, Wait
from consensus.machine.events import Call, Computed, Event, Expired, RateLimited, Started, Waited
from consensus.replies import failure, redacted
from consensus.tasks import compute, invoke, loop_caller
from consensus.threads import Allowance

Heard = tuple[Event, str | None]  # An event, and the raw reply that it was read from.

LONG_REPLY_CHARS = 50_000
# After a refusal, the least pause before the next request. It doubles each time.
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 5.0


class Calls:
    """Performs effects, and collects the events that come of them."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._cancellers: dict[Call, Callable[[], object]] = {}  # Of the open calls.
        self._has_cancelled = False
        self._queued: set[Call] = set()
        self._refused: dict[Call, RateLimited] = {}
        self._timers: Timers[Call | Waited | None] = Timers()  # `None` names the deadline.
        self._deadline = math.inf
        self._inbox: list[Heard] = []
        self._call_on_loop = loop_caller()
        self._loop = running_loop()

    def perform(self, effect: Effect) -> None:
        if isinstance(effect, SetTimer):
            self._set_timer(effect.call, self._loop.now() + effect.seconds)
        elif isinstance(effect, (Ask, Compute)):
            self._cancellers[effect.call] = self._loop.start(self._run, effect)
        elif isinstance(effect, Cancel):
            self._cancel(effect.call)
        elif isinstance(effect, Wait):
            seconds = self.seconds_left() / 2 if effect.seconds is None else effect.seconds
            self._timers.set(effect.event, self._loop.now() + seconds)

    def seconds_left(self) -> float:
        return self._deadline - self._loop.now()

    async def next_events(self) -> list[Heard]:
        """Wait for at least one event. Replies that have arrived come before timers that have run out."""
        while True:
            for name in self._timers.take_expired(self._loop.now()):
                event = name if isinstance(name, Waited) else Expired(name)
                self._inbox.append((event, None))
            if self._inbox:
                heard = self._inbox
                self._inbox = []
                return heard
            await self._loop.wait(self._timers.next_due())

    async def close(self) -> None:
        for call in list(self._cancellers):
            self._cancel(call)
        if self._has_cancelled:
            await anyio.lowlevel.cancel_shielded_checkpoint()  # Lets the cancellations land before `decide` returns.

    def _set_timer(self, call: Call | None, due: float) -> None:
        if call is None:
            self._deadline = due
        elif call not in self._cancellers or call in self._queued:
            return
        self._timers.set(call, due)

    def _cancel(self, call: Call) -> None:
        if call in self._cancellers:
            self._has_cancelled = True
            self._timers.stop(call)
            cancel = self._cancellers.pop(call)
            cancel()

    def _post(self, event: Event, raw: str | None = None) -> None:
        if not self._inbox:
            self._loop.wake()
        self._inbox.append((event, raw))

    def _on_queue(self, call: Call, queued: bool) -> None:
        """A call's timer stops while it is queued, and starts afresh when it leaves the queue."""
        if refused := self._refused.get(call):
            self._post(replace(refused, waiting=queued, detail=refused.detail if queued else ""))
        if queued:
            self._queued.add(call)
            self._timers.stop(call)
        else:
            self._queued.discard(call)
            self._post(Started(call))

    async def _run(self, effect: Ask | Compute) -> None:
        """One call's own task."""
        call = effect.call
        if call not in self._cancellers:
            return
        self._post(Started(call))
        heard: Heard | None
        try:
            if isinstance(effect, Ask):
                heard = await self._ask(effect)
            else:
                heard = await self._compute(effect), None
        except BaseException as error:  # Even `sys.exit()` in an agent is only that seat's fault.
            if _is_closing(error):  # First, since the loop may be gone.
                raise
            if call not in self._cancellers and isinstance(error, anyio.get_cancelled_exc_class()):
                raise
            has_veto = isinstance(effect, Ask) and effect.has_veto
            heard = failure(call, error, has_veto=has_veto), None
        if heard is not None and call in self._cancellers:
            del self._cancellers[call]
            self._timers.stop(call)
            self._post(*heard)

    def _allowance(self, owner: object, call: Call, work: str) -> Allowance:
        return Allowance(owner, (call.seat, work), self._case.plan.keywords["timeout"], partial(self._on_queue, call))

    async def _compute(self, job: Compute) -> Computed:
        case = self._case
        call = job.call
        allowance = self._allowance(case.council_plan.protocol, call, call.phase)
        result = await invoke(case.job(call.phase), json.loads(job.argument), allowance=allowance)
        return Computed(call, json.dumps(result))

    async def _ask(self, ask: Ask) -> Heard | None:
        """A request that a rate limit refused is made again, as the same call. `None` if the call was cancelled."""
        case = self._case
        call = ask.call
        agent = case.plan.agents[call.seat]
        showing = case.showing
        while call in self._cancellers:
            if showing is not None:
                await showing.prepare(call.seat)
            request = case.request(ask, partial(self._call_on_loop, self._on_queue, call))
            note_prompt(request)
            try:
                if call.seat in case.plan.async_seats:
                    reply = await agent(request)
                else:
                    reply = await invoke(agent, request, allowance=self._allowance(agent, call, "answering"))
            except AgentError as error:
                if showing is not None and showing.step_down(call.seat, error):
                    continue
                pause = _pause_after(error)
                if pause is None:
                    raise
                await self._wait_out(call, pause, redacted(error.detail))
                continue
            if call not in self._cancellers:
                break
            if showing is not None:
                showing.was_taken(call.seat)
            answer = reply.answer if type(reply) is Reply else reply
            if is_small(answer) and case.plan.protocol.reader(ask, case.reader).is_quick:
                with if_brief():
                    return hear(case, ask, reply)
            return await self._hear_on_a_thread(ask, reply, answer)
        return None

    async def _hear_on_a_thread(self, ask: Ask, reply: object, answer: object) -> Heard:
        call = ask.call
        agent = self._case.plan.agents[call.seat]
        self._refused.pop(call, None)  # It is billed by now, so a wait must not pass for a rate limit's.
        if type(answer) is str and len(answer) > LONG_REPLY_CHARS:
            # A flood of these keeps only one thread busy, and no decision waits past its timeout for that.
            allowance = Allowance(agent, (call.seat, "reading at length"), math.inf, lambda queued: None, most=1)
        else:
            allowance = self._allowance(agent, call, "reading")
        return await compute(hear, self._case, ask, reply, allowance=allowance)

    async def _wait_out(self, call: Call, pause: float, detail: str) -> None:
        earlier = self._refused[call].times if call in self._refused else 0
        self._refused[call] = RateLimited(call, earlier + 1, detail=detail)
        backoff = min(FIRST_PAUSE_SECONDS * 2 ** min(earlier, 10), LONGEST_PAUSE_SECONDS)
        self._on_queue(call, True)
        await anyio.sleep(max(pause, backoff))
        self._on_queue(call, False)


def _pause_after(error: AgentError) -> float | None:
    """`None` unless the error is a refusal that is worth waiting out. A subclass may never have set its fields."""
    if getattr(error, "kind", None) != "rate_limit" or error.billed or error.permanent:
        return None
    pause = float(error.retry_after or 0)
    return pause if pause <= MAX_PAUSE_SECONDS else None


def _is_closing(error: BaseException) -> bool:
    """Python closes a coroutine by raising this in its own frame. An agent's comes up from a deeper one."""
    if not isinstance(error, GeneratorExit):
        return False
    return error.__traceback__ is None or error.__traceback__.tb_next is None
