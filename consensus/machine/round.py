"""Hearing seats: who is asked, when they are asked again, and which replies count."""

from consensus.machine.budget import Price
from consensus.machine.effects import Ask, Cancel, Effect
from consensus.machine.events import Call, Failed, News, RateLimited, Voted, Waited
from consensus.machine.funding import Funding
from consensus.machine.record import Record
from consensus.machine.seating import IN_FLIGHT, Outlasted, PolledSeat, Seating, State, first
from consensus.machine.seeds import mix
from consensus.machine.steps import Failing, Poll
from consensus.machine.stragglers import Stragglers
from consensus.machine.verdict import REFUSAL, Fault, Limit

# Faults that the seat itself can mend, so that its next request names the cause.
MENDABLE = ("unreadable", "cut_off")
# One 429 is only a server setting the pace. After this many, the call is slow.
RATE_LIMITS_TO_BE_SLOW = 2


class Round:
    """One poll in progress. It fills the poll's tally, by taking each seat through the states in `seating.py`.

    The machine calls `advance` at the start, and again after each `hear` or `restart`, until that returns false or
    the deadline passes. Then it calls `close`. What the driver must do is appended to `effects`.

    The `Poll` says in what order to ask and when to stop, `Funding` what the budget allows, and `Stragglers` who has
    taken too long. Only this class moves a seat. Spending, faults and ballots go into the `Record`, which outlives it.

    A round ends when no call is in flight and none is wanted, or when the poll is settled and no veto seat is still
    needed. It never picks a winner: the script reads the tally afterwards.

    A *veto seat* is one whose consent the result needs: the poll lists those as `awaited`. A *failing* seat is one
    that failed in the council's recent decisions. Ids such as S6 and G2 name guarantees in docs/reference/.
    """

    def __init__(self, poll: Poll, record: Record) -> None:
        self._poll = poll
        self._record = record
        self._seating = Seating()
        self._funding = Funding(poll, record)
        self._stragglers = Stragglers(poll, self._seating, record.account.limits.patience)
        self._holds_failing_seats = poll.failing is not Failing.IN_TURN
        poll.held = self._seating.held.keys()
        poll.tally.keep_private(record.account.limits.private)
        self._is_settled = poll.settled()  # Asked again whenever the tally changes.
        self._form_lines(self._take_seats())

    # Setting up.

    def _take_seats(self) -> dict[str, PolledSeat]:
        """Finish the seats that need no call, and return the others."""
        poll, tally = self._poll, self._poll.tally
        to_ask = {}
        for name in poll.order or tally.seats:
            seat = PolledSeat(name, name in poll.awaited, Call(name, poll.round, 1, poll.phase))
            self._seating.by_name[name] = seat
            if name in tally.ballots:
                self._seating.move(seat, State.CARRIED)
            elif name in tally.silent:
                self._seating.move(seat, State.SILENT)
            elif name in self._record.retired:
                self._abstain(seat, State.SILENT)
            else:
                to_ask[name] = seat
        return to_ask

    def _form_lines(self, seats: dict[str, PolledSeat]) -> None:
        """If the budget cannot pay for them all, they line up with the cheapest first, and are asked while it lasts.

        If it cannot even pay for the fewest ballots that are of use to the poll, none is asked.
        """
        order = list(seats)
        if not self._funding.covers(order):
            order = self._funding.ration(order)
            self._holds_failing_seats = False  # To hold back a cheap seat could leave too little for a quorum.
        if not order:
            for seat in seats.values():
                self._seating.move(seat, State.UNFUNDED)
        for name in order:
            self._line_up(seats[name])

    def _line_up(self, seat: PolledSeat) -> None:
        if seat.has_veto:
            self._seating.move(seat, State.URGENT)
        elif self._holds_failing_seats and seat.name in self._record.failing:
            self._seating.move(seat, State.HELD)
        else:
            is_retry = seat.call.attempt > 1
            self._seating.move(seat, State.QUEUED, to_front=is_retry and self._poll.retry_first)

    # Asking.

    def advance(self, effects: list[Effect]) -> bool:
        """Give up the seats that are due, and start the calls that are wanted. Returns whether the round goes on."""
        if due := self._stragglers.due():
            self._give_up(due, effects)
        started = self._start_calls(effects)
        if not self._awaits_a_reply():
            return False
        effects += self._stragglers.waits_for(started)
        return True

    def _start_calls(self, effects: list[Effect]) -> list[Call]:
        account = self._record.account
        started = []
        while seat := self._call_up_next():
            price = account.price(seat.name, self._poll.added_bytes)
            if account.affords(price):
                effects.append(self._ask(seat, price))
                started.append(seat.call)
            elif self._seating.in_flight:
                break  # The seat stays in line, since a call in flight may cost less than was reserved for it.
            else:
                self._drop_for_budget(seat)
        return started

    def _call_up_next(self) -> PolledSeat | None:
        """The seat whose call should start now, if any."""
        seating = self._seating
        if seating.urgent and self._needs_veto_seats():
            return first(seating.urgent)
        if self._is_settled:
            return None
        if seating.held:
            self._release_held_seats()
        if not seating.queued:
            return None
        if seating.in_flight and not self._poll.needs_more(seating.open):
            return None  # The poll saves calls ("staged"), and first wants to see what those in flight bring.
        return first(seating.queued)

    def _release_held_seats(self) -> None:
        """Their turn comes once every other seat has had its own, unless the poll can then do without them."""
        seating = self._seating
        if seating.queued or seating.open or self._poll.skips_failing_seats():
            return
        for seat in list(seating.held.values()):
            seating.move(seat, State.QUEUED)

    def _ask(self, seat: PolledSeat, price: Price) -> Ask:
        poll, record, call = self._poll, self._record, seat.call
        seat.price = price
        seat.rate_limit = None
        record.account.reserve(price)
        if call.round > record.rounds:
            record.rounds = call.round
        self._seating.move(seat, State.OPEN)
        if seat.was_slow:  # The round does not count on its retry either.
            self._seating.move(seat, State.SLOW)
        seed = mix(record.seed, *call) >> 32  # Servers take a 31-bit seed.
        peers, brief = poll.peers(seat.name), poll.brief(seat.name)
        return Ask(call, seed, peers, brief, seat.cause, seat.has_veto, price.dollars)

    def _drop_for_budget(self, seat: PolledSeat) -> None:
        """Only this seat is dropped. One further down the line may be cheaper."""
        self._funding.deny([seat.name])
        if seat.call.attempt > 1:
            self._abstain(seat, State.SILENT)  # It has had its turn, and failed.
        else:
            self._seating.move(seat, State.UNFUNDED)

    def _awaits_a_reply(self) -> bool:
        """With no call in flight, nothing more can happen. Once the poll is settled, only a veto seat can matter."""
        if not self._seating.in_flight:
            return False
        if not self._is_settled:
            return True
        return self._a_veto_seat_is_unheard() and self._needs_veto_seats()

    def _a_veto_seat_is_unheard(self) -> bool:
        seating = self._seating
        return bool(seating.urgent) or any(name in seating.in_flight for name in self._poll.awaited)

    def _needs_veto_seats(self) -> bool:
        """They are heard to the end (G2), unless the poll is settled on a key that their veto is not on.

        With a veto on "approve" alone, a quorum for "reject" need not wait for them.
        """
        if not self._is_settled:
            return True
        return not (self._poll.settles_vetoes or self._poll.winner_needs_no_consent())

    # Hearing.

    def is_in_flight(self, call: Call) -> bool:
        """Whether `call` is in flight. The machine drops news of any other call, so a seat cannot vote twice."""
        seat = self._seating.in_flight.get(call.seat)
        return seat is not None and seat.call == call

    def hear(self, event: News) -> None:
        """Take news of a call in flight, or the end of any wait."""
        if isinstance(event, Voted):
            self._hear_ballot(event)
        elif isinstance(event, Failed):
            self._hear_failure(event)
        elif isinstance(event, RateLimited):
            self._hear_rate_limit(event)
        elif isinstance(event, Waited):
            for seat in self._stragglers.hear(event):
                self._stop_counting_on(seat)

    def _hear_ballot(self, ballot: Voted) -> None:
        seat = self._seating.by_name[ballot.call.seat]
        self._record.account.settle(seat.price, ballot.usage)
        self._seating.move(seat, State.VOTED)
        self._poll.tally.add(ballot)
        self._is_settled = self._poll.settled()

    def _hear_failure(self, failure: Failed) -> None:
        record, call = self._record, failure.call
        seat = self._seating.by_name[call.seat]
        record.account.settle(seat.price, failure.usage, billed=failure.billed)
        self._poll.faults.append(record.note_failure(failure))
        if failure.kind == REFUSAL and seat.has_veto:
            # The model declined to answer, which is its veto. To retry would be to ask until it gives in (G2).
            # It has no ballot, so it abstains. The tally keeps its words, for which the script withholds the result.
            self._seating.move(seat, State.SILENT)
            self._poll.tally.refuse(seat.name, failure.detail)
            self._is_settled = self._poll.settled()
        elif failure.permanent or call.attempt > record.retries:
            self._abstain(seat, State.SILENT)
        else:
            seat.call = call._replace(attempt=call.attempt + 1)
            seat.cause = failure.detail if failure.kind in MENDABLE else ""
            self._line_up(seat)

    def _hear_rate_limit(self, news: RateLimited) -> None:
        """A server answered 429. The driver repeats the request, so the call stays in flight and uses no retry."""
        seat = self._seating.by_name[news.call.seat]
        already_counted = seat.rate_limit.times if seat.rate_limit else 0
        self._record.refusals += news.times - already_counted  # The outcome's name for 429s.
        seat.rate_limit = news
        if news.times >= RATE_LIMITS_TO_BE_SLOW:
            self._stop_counting_on(seat)

    def _stop_counting_on(self, seat: PolledSeat) -> None:
        seat.was_slow = True
        if seat.state is State.OPEN:
            self._seating.move(seat, State.SLOW)

    def _abstain(self, seat: PolledSeat, state: State) -> None:
        self._seating.move(seat, state)
        self._poll.tally.abstain(seat.name)
        self._is_settled = self._poll.settled()

    def restart(self) -> None:
        """The driver has lost its calls and its timers. Each lost call goes back to the front of its line.

        It keeps its attempt number, so a crash uses no retry. Its price stays spent (S6): even a rate-limited call may
        have been sent and billed since the last news of it.
        """
        for seat in reversed(list(self._seating.in_flight.values())):
            self._seating.move(seat, State.URGENT if seat.has_veto else State.QUEUED, to_front=True)
        for seat in self._seating.by_name.values():
            seat.was_slow = False
            seat.outlasted = Outlasted.NOTHING
        self._stragglers = Stragglers(self._poll, self._seating, self._record.account.limits.patience)

    # Ending.

    def _give_up(self, seats: list[PolledSeat], effects: list[Effect]) -> None:
        """Go on without `seats`, which abstain. A settled poll has no need to, and leaves their calls to `close`.

        `Stragglers` names them. It names only seats that have been asked, and never a veto seat.
        """
        if self._is_settled:
            return
        names = {seat.name for seat in seats}
        for seat in [*self._seating.queued.values(), *self._seating.held.values()]:
            if seat.name in names:  # It waits for a retry, so no call is stopped. The driver just learns of it.
                effects.append(Cancel(seat.call, gives_up=True))
        for seat in seats:
            if seat.state in IN_FLIGHT:
                self._stop_counting_on(seat)  # It becomes SLOW, so that its call is written off as too slow.
                fault = self._write_off_call(seat)
                effects.append(Cancel(seat.call, fault, gives_up=True))
            self._abstain(seat, State.GIVEN_UP)

    def close(self, effects: list[Effect], *, overdue: bool) -> Limit | None:
        """Cancel the calls in flight, and record the new ballots. Returns "budget" if that denied the round a call.

        At the deadline (`overdue`), a poll that has enough ballots but is not settled first gives up the seats that
        it still waits for, other than veto seats. They then abstain, so the script can rule on a complete tally.
        """
        poll, seating = self._poll, self._seating
        if overdue:
            self._give_up(self._stragglers.dispensable(), effects)
        for seat in list(seating.in_flight.values()):
            fault = self._write_off_call(seat)
            effects.append(Cancel(seat.call, fault))
            seating.move(seat, State.CANCELLED)
        poll.skipped = list(seating.held)
        self._record.ballots += [ballot for ballot in poll.tally.in_roster_order() if ballot.call.seat in seating.voted]
        return "budget" if self._funding.fell_short else None

    def _write_off_call(self, seat: PolledSeat) -> str:
        """Account for a call in flight that is being cancelled. Returns the kind of fault that it counts as, if any.

        Its price stays spent, since it may be billed. The exception is a call that is `waiting` to be sent again
        after a 429: none of its requests has reached the model.
        """
        record, call = self._record, seat.call
        if seat.rate_limit is not None and seat.rate_limit.waiting:
            record.account.release(seat.price)
            kind, detail = "rate_limit", seat.rate_limit.detail or "its server refused every request"
        elif seat.state is State.SLOW:
            kind, detail = "too_slow", "no reply by the time that the council had to go on"
        else:
            record.cancelled.append(seat.name)
            return ""
        record.faults.append(Fault(seat.name, call.round, kind, detail, call.phase))
        return kind
