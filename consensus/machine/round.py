"""Hearing seats: who is asked, when they are asked again, and which replies count."""

from collections import deque
from dataclasses import dataclass, field

from consensus.machine.budget import Account, Price
from consensus.machine.effects import Ask, Cancel, Compute, Effect
from consensus.machine.events import Call, Computed, Failed, Voted
from consensus.machine.seeds import mix
from consensus.machine.steps import Job, Poll
from consensus.machine.verdict import Fault, Limit

# Faults that the seat itself can mend, so that its next request names the cause.
MENDABLE = ("unreadable", "cut_off")


@dataclass(slots=True)
class Record:
    """What outlives a round."""

    account: Account
    retries: int
    seed: int
    rounds: int = 0
    ballots: list[Voted] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    retired: set[str] = field(default_factory=set)


class Round:
    """One poll in progress. A seat is waiting, open or finished, and only its open call can finish it."""

    def __init__(self, poll: Poll, record: Record) -> None:
        self._poll, self._record = poll, record
        self._waiting: deque[tuple[Call, str]] = deque()
        self._open: dict[str, tuple[Ask, Price]] = {}
        self._starved = False
        seats = []
        for seat in poll.order or poll.tally.seats:
            if seat in record.retired:
                poll.tally.abstain(seat)
            else:
                seats.append(seat)
        for seat in self._within_budget(seats):
            self._waiting.append((Call(seat, poll.tally.round, 1, poll.phase), ""))

    def _price(self, seat: str) -> Price:
        return self._record.account.price(seat, self._poll.added_bytes)

    def _within_budget(self, seats: list[str]) -> list[str]:
        """If not all are affordable: the cheapest first, or nobody when even the fewest useful are not."""
        account = self._record.account
        if account.limits.budget is None or account.affords(*map(self._price, seats)):
            return seats
        by_dollars = sorted(seats, key=lambda seat: [amount or 0 for amount in self._price(seat)])
        by_tokens = sorted(seats, key=lambda seat: self._price(seat).tokens or 0)
        for order in (by_dollars, by_tokens):
            if account.affords(*map(self._price, order[: self._poll.fewest])):
                return order
        self._starved = True
        return []

    def is_open(self, call: Call) -> bool:
        return call.seat in self._open and self._open[call.seat][0].call == call

    def hear(self, event: Voted | Failed | Computed) -> None:
        """Take the result of an open call."""
        if isinstance(event, Computed):
            return
        record, call = self._record, event.call
        _, price = self._open.pop(call.seat)
        if isinstance(event, Voted):
            record.account.settle(price, event.usage)
            self._poll.tally.add(event)
            return
        record.account.settle(price, event.usage, billed=event.billed)
        record.faults.append(Fault(call.seat, call.round, event.kind, event.detail, call.phase))
        if event.permanent:
            record.retired.add(call.seat)
        if event.permanent or call.attempt > record.retries:
            self._poll.tally.abstain(call.seat)
            return
        retry = (call._replace(attempt=call.attempt + 1), event.detail if event.kind in MENDABLE else "")
        if self._poll.retry_first:
            self._waiting.appendleft(retry)
        else:
            self._waiting.append(retry)

    def restart(self) -> None:
        """Calls cut off by a crash keep their reservation (S6) and their attempt number."""
        self._waiting.extendleft((ask.call, ask.cause) for ask, _ in reversed(self._open.values()))
        self._open.clear()

    def advance(self, effects: list[Effect]) -> bool:
        """Start the calls that are wanted and affordable. Returns whether the round goes on."""
        poll, record = self._poll, self._record
        while not poll.settled():
            if not self._waiting or (self._open and not poll.needs_more(self._open)):
                return bool(self._open)
            call, cause = self._waiting[0]
            price = self._price(call.seat)
            if record.account.affords(price):
                record.account.reserve(price)
                record.rounds = max(record.rounds, call.round)
                # Servers take a 31-bit seed.
                ask = Ask(call, mix(record.seed, *call) >> 32, poll.peers(call.seat), poll.brief(call.seat), cause)
                self._open[call.seat] = (ask, price)
                effects.append(ask)
            elif self._open:
                return True  # An open call may yet cost less than was reserved for it.
            else:
                self._starved = True
                if call.attempt > 1:
                    poll.tally.abstain(call.seat)
            self._waiting.popleft()
        return False

    def close(self, effects: list[Effect]) -> Limit | None:
        effects.extend(Cancel(ask.call) for ask, _ in self._open.values())
        self._record.ballots.extend(self._poll.tally.in_roster_order())
        return "budget" if self._starved else None


class RunningJob:
    """One job in progress. It has a round's interface, but no seat, no retry and no cost."""

    def __init__(self, job: Job, record: Record, number: int) -> None:
        self._job, self._record = job, record
        self._call = Call("", number, 1, job.name)
        self._running = self._done = False

    def is_open(self, call: Call) -> bool:
        return self._running and call == self._call

    def hear(self, event: Voted | Failed | Computed) -> None:
        self._running, self._done = False, True
        if isinstance(event, Computed):
            self._job.result = event.result
        elif isinstance(event, Failed):
            self._record.faults.append(Fault("", self._record.rounds, event.kind, event.detail, self._job.name))

    def restart(self) -> None:
        self._running = False

    def advance(self, effects: list[Effect]) -> bool:
        if not self._running and not self._done:
            self._running = True
            effects.append(Compute(self._call, self._job.argument))
        return self._running

    def close(self, effects: list[Effect]) -> Limit | None:
        if self._running:
            effects.append(Cancel(self._call))
        return None
