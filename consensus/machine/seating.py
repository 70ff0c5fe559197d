"""Where each seat of a round stands. A seat is in exactly one state, and only `Seating.move` changes it.

            ┌─ in line ─┐                ┌─ in flight ─┐
    NEW ───►│  URGENT   │──── asked ────►│    OPEN     │
            │  QUEUED   │                │      ▼      │
            │    ▲      │◄── a retry, ───│    SLOW     │
            │  HELD     │  or a restart  └─────────────┘
            └───────────┘

    From        When                                It finishes as
    in flight   its ballot arrives                  VOTED
    in flight   its last attempt fails              SILENT
    in flight   the round closes                    CANCELLED
    SLOW        the round has no more time for it   GIVEN_UP
    in line     there is no time for its retry      GIVEN_UP
    in line     there is no budget for its retry    SILENT
    in line     there is no budget for any attempt  UNFUNDED
    NEW         it gets no call at all              CARRIED, SILENT or UNFUNDED

An OPEN seat turns SLOW when a hedge or a share runs out (see `stragglers.py`), when a rate limit keeps turning its
call away, or on the way to being given up. A seat that is still in line when the round closes stays there.
"""

from collections import OrderedDict
from dataclasses import dataclass
from enum import StrEnum, auto

from consensus.machine.budget import UNSTATED, Price
from consensus.machine.events import Call, RateLimited


class State(StrEnum):
    NEW = auto()  # Only while the round is being set up.

    # In line: its next call has yet to start.
    URGENT = auto()  # A veto seat, which is asked ahead of all others.
    QUEUED = auto()  # It is asked in its turn.
    HELD = auto()  # It keeps failing, so it waits until no other seat is QUEUED or OPEN.

    # In flight: its call has started, and the call's price is reserved.
    OPEN = auto()  # The round counts on its reply.
    SLOW = auto()  # Its reply would still count, but the round no longer counts on it, and may ask another seat.

    # Finished.
    VOTED = auto()  # Its ballot is in the tally.
    CARRIED = auto()  # The script put its ballot in the tally beforehand, from an earlier round.
    SILENT = auto()  # It abstains: it failed and gets no further attempt, or the script had it abstain beforehand.
    GIVEN_UP = auto()  # It abstains: the round could do without it, and had no more time for it.
    UNFUNDED = auto()  # The budget allowed it no attempt. It does not abstain, so the tally stays incomplete.
    CANCELLED = auto()  # The round closed while its call was in flight. It does not abstain either.


IN_LINE = frozenset({State.URGENT, State.QUEUED, State.HELD})
IN_FLIGHT = frozenset({State.OPEN, State.SLOW})
UNFINISHED = IN_LINE | IN_FLIGHT

# Every move that a seat can make. A finished seat makes none.
TRANSITIONS: dict[State, set[State]] = {
    State.NEW: {*IN_LINE, State.CARRIED, State.SILENT, State.UNFUNDED},
    State.URGENT: {State.OPEN, State.SILENT, State.UNFUNDED},
    State.QUEUED: {State.OPEN, State.SILENT, State.UNFUNDED, State.GIVEN_UP},
    State.HELD: {State.QUEUED, State.GIVEN_UP},
    State.OPEN: {*IN_LINE, State.VOTED, State.SILENT, State.CANCELLED, State.SLOW},
    State.SLOW: {*IN_LINE, State.VOTED, State.SILENT, State.CANCELLED, State.GIVEN_UP},
}


class Outlasted(StrEnum):
    """The wait that ran out before a seat had finished, which is what allows a round to give it up."""

    NOTHING = auto()
    SHARE = auto()  # The round's share of the deadline. That counts only if later steps need the rest.
    PATIENCE = auto()  # The council's `patience`. That always counts.


@dataclass(slots=True)
class PolledSeat:
    """All that a round knows of one seat."""

    name: str
    has_veto: bool  # Whether it is one of the poll's `awaited` seats.
    call: Call  # The one in flight or, while the seat is in line, the one to come.
    state: State = State.NEW
    cause: str = ""  # What `call` tells the seat about why its last reply was not counted.

    # Of the call in flight:
    price: Price = UNSTATED
    rate_limit: RateLimited | None = None  # The latest word from a server that is rate-limiting it.

    # What time has shown. These last through the seat's retries, but not through a restart.
    was_slow: bool = False
    outlasted: Outlasted = Outlasted.NOTHING


Index = OrderedDict[str, PolledSeat]  # Some seats by name, in the order in which they entered it.


class Seating:
    """The seats of one round, and indexes of them by state, which only `move` changes."""

    def __init__(self) -> None:
        self.by_name: dict[str, PolledSeat] = {}
        self.urgent: Index = OrderedDict()
        self.queued: Index = OrderedDict()
        self.held: Index = OrderedDict()
        self.open: Index = OrderedDict()
        self.voted: Index = OrderedDict()
        self.in_flight: dict[str, PolledSeat] = {}  # OPEN and SLOW together, in the order in which they were asked.
        self._indexes = {
            State.URGENT: self.urgent,
            State.QUEUED: self.queued,
            State.HELD: self.held,
            State.OPEN: self.open,
            State.VOTED: self.voted,
        }

    def move(self, seat: PolledSeat, state: State, *, to_front: bool = False) -> None:
        name, before = seat.name, seat.state
        if state not in TRANSITIONS.get(before, ()):
            raise AssertionError(f"The seat {name!r} cannot go from {before.name} to {state.name}.")
        seat.state = state
        if before in self._indexes:
            del self._indexes[before][name]
        if state in self._indexes:
            self._indexes[state][name] = seat
        if to_front:
            self._indexes[state].move_to_end(name, last=False)
        if state in IN_FLIGHT:
            self.in_flight[name] = seat
        elif before in IN_FLIGHT:
            del self.in_flight[name]


def first(index: Index) -> PolledSeat:
    return index[next(iter(index))]
