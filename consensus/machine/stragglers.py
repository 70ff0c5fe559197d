"""How long a round waits for slow seats (L4). Time reaches it only as `Waited` events, so it replays.

There are three waits:

    hedge      Starts with a call, if other seats are in line, and lasts `patience`. Then the call is slow.
    share      Starts with a call, unless one is running, and lasts half of the time that is left until the deadline.
               Then every call in flight is slow, and its seat may be given up if later steps need the time.
    patience   Starts once for each seat that has been asked, when the poll has enough ballots, and lasts `patience`.
               Then the seat may be given up.

Without a `patience` there is only the share. Nobody is given up while the poll lacks enough ballots, and a veto seat
never is.
"""

from consensus.machine.effects import Wait
from consensus.machine.events import Call, Waited
from consensus.machine.seating import IN_FLIGHT, UNFINISHED, Outlasted, PolledSeat, Seating
from consensus.machine.steps import Poll


class Stragglers:
    """Starts a round's waits, and says whom they show to be slow or due to be given up. It moves no seat."""

    def __init__(self, poll: Poll, seating: Seating, patience: float | None) -> None:
        self._poll = poll
        self._seating = seating
        self._patience = patience
        self._latest_calls: dict[str, Call] = {}  # Of the seats that have been asked, in the order first asked.
        self._share_is_running = False
        self._patience_has_begun = False
        self._a_wait_was_outlasted = False

    def waits_for(self, calls: list[Call]) -> list[Wait]:
        """The waits to start after a step of the round that started `calls`, which may be none."""
        if not calls and self._patience is None:
            return []
        first_calls = []
        for call in calls:
            if call.seat not in self._latest_calls:
                first_calls.append(call)
            self._latest_calls[call.seat] = call
        waits = []
        if calls and not self._share_is_running:
            self._share_is_running = True
            waits.append(Wait(Waited(calls[0], "share"), None))
        if self._patience is not None:
            waits += self._hedges(calls)
            waits += self._patiences(first_calls)
        return waits

    def _hedges(self, calls: list[Call]) -> list[Wait]:
        if not self._seating.queued and not self._seating.held:
            return []
        return [Wait(Waited(call, "hedge"), self._patience) for call in calls]

    def _patiences(self, first_calls: list[Call]) -> list[Wait]:
        if self._patience_has_begun:
            calls = first_calls
        elif self._poll.has_enough():
            self._patience_has_begun = True
            calls = [self._latest_calls[seat.name] for seat in self._unfinished()]
        else:
            calls = []
        return [Wait(Waited(call, "patience"), self._patience) for call in calls]

    def hear(self, event: Waited) -> list[PolledSeat]:
        """Take the end of a wait, and return the seats whose calls it shows to be slow."""
        call = event.call
        latest = self._latest_calls.get(call.seat)
        if latest is None or (latest.round, latest.phase) != (call.round, call.phase):
            return []  # The wait of an earlier poll.
        seat = self._seating.by_name[call.seat]
        match event.name:
            case "hedge":
                is_in_flight = seat.state in IN_FLIGHT and seat.call == call
                return [seat] if is_in_flight else []
            case "share":
                self._share_is_running = False
                late = list(self._seating.in_flight.values())
                for seat in late:
                    self._note(seat, Outlasted.SHARE)
                return late
            case "patience":
                self._note(seat, Outlasted.PATIENCE)
                return []

    def _note(self, seat: PolledSeat, wait: Outlasted) -> None:
        self._a_wait_was_outlasted = True
        if seat.outlasted is not Outlasted.PATIENCE:
            seat.outlasted = wait

    def due(self) -> list[PolledSeat]:
        """The seats that may be given up now."""
        if not self._a_wait_was_outlasted:
            return []
        dispensable = self.dispensable()
        if dispensable and self._poll.leaves_time():
            return [seat for seat in dispensable if seat.outlasted is not Outlasted.NOTHING]
        return [seat for seat in dispensable if seat.outlasted is Outlasted.PATIENCE]

    def dispensable(self) -> list[PolledSeat]:
        """The seats that the poll could do without, however long they have taken. At the deadline, all are due."""
        if not self._poll.is_optional and not self._poll.has_enough():
            return []
        return [seat for seat in self._unfinished() if not seat.has_veto]

    def _unfinished(self) -> list[PolledSeat]:
        """The seats that have been asked, and are in flight or in line for a retry."""
        asked = [self._seating.by_name[name] for name in self._latest_calls]
        return [seat for seat in asked if seat.state in UNFINISHED]
