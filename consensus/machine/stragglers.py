"""How long a poll waits for slow seats (L4). Time reaches it only as `Waited` events, so it replays."""

from collections.abc import Collection

from consensus.machine.budget import Limits
from consensus.machine.effects import Ask, Effect, Wait
from consensus.machine.events import Call, Waited
from consensus.machine.steps import Poll


class Stragglers:
    """A `slow` seat is still heard, but no longer counted on. One that is given up has no ballot in this poll."""

    def __init__(self, poll: Poll, limits: Limits) -> None:
        self._poll, self._patience = poll, limits.patience
        self.slow: set[str] = set()
        self._asked: dict[str, Call] = {}
        self._timed: set[str] = set()  # Seats whose patience is running, or has run out.
        self._out_of_patience: set[str] = set()
        self._late: set[str] = set()  # Seats that were open when the poll's share of the deadline ran out.
        self._share_runs = self._has_enough = False

    def hear(self, event: Waited, open_seats: Collection[str]) -> None:
        call = event.call
        latest = self._asked.get(call.seat)
        if latest is None or (latest.round, latest.phase) != (call.round, call.phase):
            return  # The wait of an earlier poll.
        if event.name == "share":
            self._share_runs = False
            self._late.update(open_seats)
            self.slow.update(open_seats)
        elif event.name == "patience":
            self._out_of_patience.add(call.seat)
        elif latest == call and call.seat in open_seats:
            self.slow.add(call.seat)

    def to_give_up(self, *, overdue: bool = False) -> list[str]:
        """Nobody, until the poll has enough ballots."""
        poll = self._poll
        late = self._asked.keys() if overdue else self._late
        if not (late or self._out_of_patience) or not (poll.is_optional or poll.has_enough()):
            return []
        due = {*self._out_of_patience, *(late if overdue or poll.leaves_time() else ())}.difference(poll.awaited)
        return [seat for seat in self._asked if seat in due and self._is_unheard(seat)]

    def start_waits(self, asks: list[Ask], effects: list[Effect], *, has_spare_seats: bool) -> None:
        """Call this after each step of a poll that goes on, with the calls that the step started."""
        calls = [ask.call for ask in asks]
        self._asked.update((call.seat, call) for call in calls)
        if calls and not self._share_runs:
            self._share_runs = True
            effects.append(Wait(Waited(calls[0], "share"), None))
        if self._patience is None:
            return
        if has_spare_seats:
            effects.extend(Wait(Waited(call, "hedge"), self._patience) for call in calls)
        if not self._has_enough and self._poll.has_enough():
            self._has_enough, calls = True, list(self._asked.values())
        for call in calls if self._has_enough else ():
            if call.seat not in self._timed and self._is_unheard(call.seat):
                self._timed.add(call.seat)
                effects.append(Wait(Waited(call, "patience"), self._patience))

    def _is_unheard(self, seat: str) -> bool:
        return seat not in self._poll.tally.ballots and seat not in self._poll.tally.silent
