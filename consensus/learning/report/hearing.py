"""Which seats a decision heard, and in what order."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

from consensus.journal.store import Journal, Stored
from consensus.machine.events import Call, Expired, Failed, Voted
from consensus.machine.verdict import Verdict


class HeardSeats(NamedTuple):
    heard: Sequence[str]  # The earliest first.
    unheard: Sequence[str] = ()  # Those that were not waited for.
    may_be_selective: bool = False  # Whether what the heard ones said may be why.
    way: tuple[object, ...] = ()  # The settings that say when a round may stop.

    @classmethod
    def of(cls, stored: Stored, verdict: Verdict, heard: Iterable[str], excused: Collection[str] = ()) -> Self:
        """The `excused` had their turn, though they are not among the `heard`."""
        setup = stored.setup
        in_order = dict.fromkeys(heard)
        unheard = [seat for seat in setup["seats"] if seat not in in_order and seat not in excused]
        was_stopped = verdict.result in ("budget", "deadline")
        way = (setup["rule"]["name"], setup["quorum"], setup["tolerate"], setup["staged"], setup["wait_for_all"])
        return cls(list(in_order), unheard, bool(unheard) and not was_stopped, way)


def first_ballots(verdict: Verdict, phase: str) -> dict[str, Voted]:
    first: dict[str, Voted] = {}
    for ballot in verdict.ballots:
        if ballot.call.phase == phase:
            first.setdefault(ballot.call.seat, ballot)
    return first


def calls_in_turn(journal: Journal, stored: Stored, verdict: Verdict) -> list[Call]:
    """Those that ended in a ballot or a fault, as they ended. A verdict has them in the roster's order."""
    ballots = [ballot.call for ballot in verdict.ballots]
    if stored.setup["wait_for_all"] and not verdict.faults and not verdict.cancelled:
        return ballots  # The order decided nothing, and events are slow to read.
    ended = [event.call for event, _, _ in journal.events(stored) if isinstance(event, Voted | Failed | Expired)]
    given_up = [Call(fault.seat, fault.round, 1, fault.phase) for fault in verdict.faults]
    counted = {call.seat for call in (*ballots, *given_up) if call.seat}
    return [call for call in dict.fromkeys([*ended, *ballots, *given_up]) if call and call.seat in counted]
