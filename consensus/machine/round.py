"""Hearing seats: who is asked, when they are asked again, and which replies count."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from consensus.machine.budget import Price
from consensus.machine.effects import Ask, Cancel, Effect
from consensus.machine.events import Call, Computed, Failed, Refused, Voted, Waited
from consensus.machine.record import Record
from consensus.machine.seeds import mix
from consensus.machine.steps import Poll
from consensus.machine.stragglers import Stragglers
from consensus.machine.verdict import REFUSAL, Fault, Limit

# Faults that the seat itself can mend, so that its next request names the cause.
MENDABLE = ("unreadable", "cut_off")
# One refusal is only a server setting the pace. After this many, a staged poll asks another seat too.
REFUSALS_TO_BE_SLOW = 2


class Round:
    """One poll in progress. A seat is waiting, open or finished, and only its open call can finish it."""

    def __init__(self, poll: Poll, record: Record) -> None:
        self._poll, self._record = poll, record
        self._waiting: deque[tuple[Call, str]] = deque()
        self._urgent: deque[tuple[Call, str]] = deque()  # Awaited seats, which go ahead of all others.
        self._held: list[tuple[Call, str]] = []  # Failing seats, which wait until all others have finished.
        self._open: dict[str, tuple[Ask, Price]] = {}
        self._refused: dict[str, Refused] = {}  # The latest word on each open call that a server has refused.
        self._stragglers = Stragglers(poll, record.account.limits)
        self._starved = False
        poll.tally.keep_private(record.account.limits.private)
        self._standing = set(poll.tally.ballots)  # Carried over from an earlier round.
        seats = []
        for seat in poll.order or poll.tally.seats:
            if seat in self._standing or seat in poll.tally.silent:
                continue
            if seat in record.retired:
                poll.tally.abstain(seat)
            else:
                seats.append(seat)
        affordable = self._within_budget(seats)
        self._holds = poll.can_skip is not None and affordable is seats
        for seat in affordable:
            self._enqueue(Call(seat, poll.tally.round, 1, poll.phase), "")

    def _price(self, seat: str) -> Price:
        return self._record.account.price(seat, self._poll.added_bytes)

    def _within_budget(self, seats: list[str]) -> list[str]:
        """If not all are affordable: the cheapest first, or nobody when even the fewest useful are not."""
        account, budget = self._record.account, self._record.account.limits.budget
        if budget is None or account.affords(*map(self._price, seats)):
            return seats
        by_dollars = sorted(seats, key=lambda seat: [amount or 0 for amount in self._price(seat)])
        by_tokens = sorted(seats, key=lambda seat: self._price(seat).tokens or 0)
        fewest = max(1, self._poll.fewest - len(self._standing))
        for order in (by_dollars, by_tokens) if budget.is_priced else (list(seats),):
            order.sort(key=lambda seat: seat not in self._poll.awaited)
            if account.affords(*map(self._price, order[:fewest])):
                return order
        self._starve((by_tokens if budget.dollars is None else by_dollars)[:fewest])
        return []

    def _starve(self, needed: Sequence[str]) -> None:
        if self._starved:
            return
        self._starved = True
        prices = {seat: self._price(seat) for seat in (*self._poll.tally.seats, *needed)}
        self._record.shortage = self._record.account.shortage([prices[seat] for seat in needed], [*prices.values()])

    def _enqueue(self, call: Call, cause: str) -> None:
        if call.seat in self._poll.awaited:
            self._urgent.append((call, cause))
        elif self._holds and call.seat in self._record.failing:
            self._held.append((call, cause))
        elif call.attempt > 1 and self._poll.retry_first:
            self._waiting.appendleft((call, cause))
        else:
            self._waiting.append((call, cause))

    def is_open(self, call: Call) -> bool:
        return call.seat in self._open and self._open[call.seat][0].call == call

    def hear(self, event: Voted | Failed | Computed | Refused | Waited) -> None:
        """Take the end of a wait, or news of an open call."""
        record, call = self._record, event.call
        if isinstance(event, Voted | Failed):
            self._refused.pop(call.seat, None)
            self._finish(event, self._open.pop(call.seat)[1])
        elif isinstance(event, Waited):
            self._stragglers.hear(event, self._open)
        elif isinstance(event, Refused):
            record.refusals += event.times - self._refused.get(call.seat, Refused(call, 0)).times
            self._refused[call.seat] = event
            if event.times >= REFUSALS_TO_BE_SLOW:
                self._stragglers.slow.add(call.seat)

    def _finish(self, event: Voted | Failed, price: Price) -> None:
        record, call = self._record, event.call
        if isinstance(event, Voted):
            record.account.settle(price, event.usage)
            self._poll.tally.add(event)
            return
        record.account.settle(price, event.usage, billed=event.billed)
        record.faults.append(Fault(call.seat, call.round, event.kind, event.detail, call.phase))
        if call.seat in record.account.limits.probed:
            record.failing.add(call.seat)
        if event.permanent:
            record.retired.add(call.seat)
        if event.kind == REFUSAL and call.seat in self._poll.awaited:
            self._poll.tally.refuse(call.seat, event.detail)  # G2: asking again would be asking until it gives in.
        elif event.permanent or call.attempt > record.retries:
            self._poll.tally.abstain(call.seat)
        else:
            self._enqueue(call._replace(attempt=call.attempt + 1), event.detail if event.kind in MENDABLE else "")

    def restart(self) -> None:
        """Calls cut off by a crash keep their reservation (S6) and their attempt number."""
        for seat, (ask, _) in reversed(self._open.items()):
            (self._urgent if seat in self._poll.awaited else self._waiting).appendleft((ask.call, ask.cause))
        self._open.clear()
        self._refused.clear()
        self._stragglers = Stragglers(self._poll, self._record.account.limits)

    def advance(self, effects: list[Effect]) -> bool:
        """Start the calls that are wanted and affordable. Returns whether the round goes on."""
        self._give_up(effects)
        asks: list[Ask] = []
        goes_on = self._ask(asks)
        effects += asks
        if goes_on:
            self._stragglers.start_waits(asks, effects, has_spare_seats=bool(self._waiting or self._held))
        return goes_on

    def _ask(self, asks: list[Ask]) -> bool:
        poll, slow = self._poll, self._stragglers.slow
        while self._urgent and not (poll.settled() and poll.can_spare()):
            if not self._start(self._urgent, asks):
                return True
        while not poll.settled():
            if not (self._waiting or self._held):
                return bool(self._open)
            counted_on = self._open.keys() - slow if slow else self._open
            if not self._waiting:
                if counted_on or (poll.can_skip and poll.can_skip()):
                    return bool(self._open)
                self._waiting, self._held = deque(self._held), []
            if self._open and not poll.needs_more(counted_on):
                return True
            if not self._start(self._waiting, asks):
                return True
        return any(seat in self._open for seat in poll.awaited) and not poll.can_spare()

    def _start(self, queue: deque[tuple[Call, str]], asks: list[Ask]) -> bool:
        """Start the first call of `queue`, or drop it if it is not affordable. False if it has to wait."""
        poll, record, (call, cause) = self._poll, self._record, queue[0]
        price = self._price(call.seat)
        if record.account.affords(price):
            record.account.reserve(price)
            record.rounds = max(record.rounds, call.round)
            # Servers take a 31-bit seed.
            ask = Ask(call, mix(record.seed, *call) >> 32, poll.peers(call.seat), poll.brief(call.seat), cause)
            ask.has_veto = call.seat in poll.awaited
            ask.ceiling = price.dollars
            self._open[call.seat] = (ask, price)
            asks.append(ask)
        elif self._open:
            return False  # An open call may yet cost less than was reserved for it.
        else:
            self._starve([call.seat])
            if call.attempt > 1:
                poll.tally.abstain(call.seat)
        queue.popleft()
        return True

    def _give_up(self, effects: list[Effect], *, overdue: bool = False) -> None:
        seats = self._stragglers.to_give_up(overdue=overdue)
        if not seats or self._poll.settled():
            return
        retries = [call for call, _ in (*self._waiting, *self._held) if call.seat in seats]
        self._waiting = deque(entry for entry in self._waiting if entry[0].seat not in seats)
        self._held = [entry for entry in self._held if entry[0].seat not in seats]
        self._stragglers.slow.update(seats)
        effects += [Cancel(call, gives_up=True) for call in retries]
        effects += [replace(self._cancel(seat), gives_up=True) for seat in seats if seat in self._open]
        for seat in seats:
            self._poll.tally.abstain(seat)

    def _cancel(self, seat: str) -> Cancel:
        record, (ask, price), refused = self._record, self._open.pop(seat), self._refused.pop(seat, None)
        if refused is not None and refused.waiting:
            record.account.release(price)
            kind, detail = "rate_limit", refused.detail or "its server refused every request"
        elif seat in self._stragglers.slow:
            kind, detail = "too_slow", "no reply by the time that the council had to go on"
        else:
            record.cancelled.append(seat)
            return Cancel(ask.call)
        record.faults.append(Fault(seat, ask.call.round, kind, detail, ask.call.phase))
        return Cancel(ask.call, kind)

    def close(self, effects: list[Effect], *, overdue: bool) -> Limit | None:
        poll = self._poll
        if overdue:
            self._give_up(effects, overdue=True)
        effects.extend(map(self._cancel, list(self._open)))
        poll.skipped = [call.seat for call, _ in self._held]
        self._record.ballots.extend(b for b in poll.tally.in_roster_order() if b.call.seat not in self._standing)
        return "budget" if self._starved else None
