"""How long each seat's calls took.

No row says that a call began. It began when the row that led to it was stored, and only the machine can tell which
that was. So the latest decisions are replayed.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from consensus.journal.replay import restore_machine
from consensus.journal.store import Journal, Stored, StoredEvent
from consensus.learning.report.kinds import DecisionKind, kind_of_decision
from consensus.machine.effects import Ask, Cancel, Effect
from consensus.machine.events import Call, Expired, Failed, Resumed, Voted
from consensus.machine.verdict import Verdict

DECISIONS_EACH = 200
MAX_DECISIONS = 2000
_INSTANT_SECONDS = 0.05
FEWEST_CALLS = 3
SLOW_FACTOR = 3
SLOW_GAP_SECONDS = 0.1

Timed = tuple[Call, float]  # With the seconds that it took.


class SeatPace(NamedTuple):
    """In seconds: a seat's, and the other seats' on the same questions."""

    own: float
    others: float


class SeatTimes:
    def __init__(self) -> None:
        self._seconds: defaultdict[str, list[float]] = defaultdict(list)
        self._paces: defaultdict[tuple[str, DecisionKind], list[SeatPace]] = defaultdict(list)

    def add(self, kind: DecisionKind, calls: Sequence[Timed]) -> None:
        """One decision's. Calls are compared within a poll, since a draft takes longer than a review."""
        polls: defaultdict[tuple[int, str], dict[str, float]] = defaultdict(dict)
        for call, taken in calls:
            seconds = max(0.0, taken)  # The clock may have been set back.
            self._seconds[call.seat].append(seconds)
            polls[call.round, call.phase][call.seat] = seconds
        for poll in polls.values():
            for seat, seconds in poll.items():
                if others := [taken for other, taken in poll.items() if other != seat]:
                    self._paces[seat, kind].append(SeatPace(seconds, median(others)))

    def of(self, seat: str) -> list[float]:
        """In seconds, from the shortest."""
        return sorted(self._seconds.get(seat, ()))

    def slow_seats(self) -> dict[str, SeatPace]:
        """Each with its median pace, at the kind of decision that takes it longest."""
        slow: dict[str, SeatPace] = {}
        for (seat, _), paces in self._paces.items():
            usual = SeatPace(median(pace.own for pace in paces), median(pace.others for pace in paces))
            least = max(SLOW_FACTOR * usual.others, usual.others + SLOW_GAP_SECONDS)
            if len(paces) >= FEWEST_CALLS and usual.own >= least:
                slow[seat] = max(usual, slow.get(seat, usual))
        return slow


class Latencies:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # By seat and kind, the latest decisions that heard or gave up on it: when each began, its id and generation.
        self._latest: dict[tuple[str, DecisionKind], deque[tuple[float, str, int]]] = {}

    def add(self, stored: Stored, verdict: Verdict) -> None:
        seats = {ballot.call.seat for ballot in verdict.ballots}
        seats.update(fault.seat for fault in verdict.faults)
        kind = kind_of_decision(stored.setup)
        name = (stored.started, stored.id, stored.generation)
        for seat in seats:
            if (seat, kind) not in self._latest:
                self._latest[seat, kind] = deque(maxlen=DECISIONS_EACH)
            self._latest[seat, kind].append(name)

    def measured(self) -> SeatTimes:
        names = {name for latest in self._latest.values() for name in latest}
        times = SeatTimes()
        for _, id, generation in sorted(names)[-MAX_DECISIONS:]:
            for stored in self._journal.generations(id):
                if stored.generation == generation:
                    times.add(kind_of_decision(stored.setup), _timed_calls(stored, self._journal.events(stored)))
        return times


def percentile(ordered: Sequence[float], percent: int) -> float | None:
    """By nearest rank."""
    return ordered[(len(ordered) * percent - 1) // 100] if ordered else None


def _timed_calls(stored: Stored, events: Sequence[StoredEvent]) -> list[Timed]:
    if not events or _were_stored_afterwards(stored, events):
        return []
    if stored.is_older:  # Today's machine might ask in another order.
        return list(_of_the_first_poll(stored, events))
    try:
        return list(_replayed(stored, events))
    except Exception:  # Its rule or protocol is the app's, and is missing here or has changed.
        return list(_of_the_first_poll(stored, events))


def _were_stored_afterwards(stored: Stored, events: Sequence[StoredEvent]) -> bool:
    """Temporal hands over all of a decision's events at its end, so their times say nothing of any one call."""
    has_one_time = len(events) > 1 and events[0].at == events[-1].at
    return has_one_time and events[0].at - stored.started > _INSTANT_SECONDS


def _replayed(stored: Stored, events: Sequence[StoredEvent]) -> Iterator[Timed]:
    """A call that timed out or was given up counts for as long as it was waited for. A quick error does not count."""
    machine = restore_machine(stored.setup, stored.limits, stored.seed)
    began = _asked(machine.start(), stored.started)
    for event, at, _ in events:
        if isinstance(event, Resumed):
            began.clear()  # The open calls were lost, and the pause is no seat's doing.
        effects = machine.handle(event)
        ended = [effect.call for effect in effects if isinstance(effect, Cancel) and effect.fault == "too_slow"]
        if isinstance(event, Voted | Expired) and event.call is not None:
            ended.append(event.call)
        for call in ended:
            if call in began:
                yield call, at - began.pop(call)
        began |= _asked(effects, at)


def _asked(effects: Sequence[Effect], at: float) -> dict[Call, float]:
    return {effect.call: at for effect in effects if isinstance(effect, Ask)}


def _of_the_first_poll(stored: Stored, events: Sequence[StoredEvent]) -> Iterator[Timed]:
    """Unless it is staged, it asks every seat at the start, but for those that keep failing."""
    if stored.setup["staged"] and not stored.setup["wait_for_all"]:
        return
    phase = None
    for event, at, _ in events:
        if not isinstance(event, Voted | Failed):
            return
        call = event.call
        phase = phase or call.phase
        is_first = (call.round, call.attempt, call.phase) == (1, 1, phase)
        if isinstance(event, Voted) and is_first and call.seat not in stored.limits.failing:
            yield call, at - stored.started
