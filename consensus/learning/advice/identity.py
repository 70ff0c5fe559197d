"""What makes two decisions the work of one council, and of one seat."""

import json
from collections import defaultdict
from typing import NamedTuple

from consensus.answers.described import kind_of, plain_kind
from consensus.fingerprint import Fingerprint, SeatFingerprint, changes, seat_changes
from consensus.journal.store import Stored
from consensus.stored_setup import StoredSetup

OPEN_OPTIONS = "open"  # In place of the options, where each question brings its own.


class CouncilIdentity:
    """One set of seats, with the same models, on one answer type, under whatever rule.

    What a decision does not state cannot tell it apart, so the identity is completed as decisions join it.
    """

    def __init__(self, stored: Stored) -> None:
        setup = stored.setup
        # A ranking's description holds its candidates, which each question may bring.
        answer = "ranking" if setup["protocol"]["name"] == "ranking" else kind_of(setup)
        self.kind = (answer, setup["estimate"], *sorted(setup["seats"]))
        self.options = _options(stored)
        self.fingerprint: Fingerprint | None = setup.get("fingerprint")

    def admits(self, other: "CouncilIdentity") -> bool:
        if other.kind != self.kind:
            return False
        if other.options and self.options and other.options != self.options:
            return False
        return not (other.fingerprint and changes(self.fingerprint, other.fingerprint))

    def join(self, other: "CouncilIdentity") -> None:
        self.options = self.options or other.options
        self.fingerprint = other.fingerprint or self.fingerprint


class Occupant(NamedTuple):
    """A seat with one model, prompt and sampling. With others it earns a new record."""

    seat: str
    number: int


class Occupants:
    """Who sits in each seat, as of the latest decision that it has seen."""

    def __init__(self) -> None:
        self._stated: defaultdict[str, list[SeatFingerprint]] = defaultdict(list)
        self._latest: dict[str, int] = {}

    def see(self, setup: StoredSetup) -> None:
        stated = setup.get("fingerprint", {}).get("seats", {})
        for seat, now in stated.items():
            known = self._stated[seat]
            alike = (number for number, then in enumerate(known) if then == now or not seat_changes(then, now))
            number = self._latest[seat] = next(alike, len(known))
            if number == len(known):
                known.append(now)

    def of(self, seat: str) -> Occupant:
        return Occupant(seat, self._latest.get(seat, 0))

    def is_seated(self, occupant: Occupant) -> bool:
        return self.of(occupant.seat) == occupant


def _options(stored: Stored) -> str | None:
    """What tells two choices apart. None where the journal does not say whether the options were fixed."""
    described = stored.setup["answer"]
    if stored.is_older or stored.setup["protocol"]["name"] != "vote" or plain_kind(described) != "choice":
        return None
    if stored.notes.get("has_open_options"):
        return OPEN_OPTIONS
    return json.dumps(sorted(map(str, described["enum"])))
