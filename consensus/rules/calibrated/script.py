"""The pure part of `Calibrated`: whole-number weights, and a lead that the winner must have."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from consensus.machine.events import Voted
from consensus.machine.settings import Pick, Rule, Settings
from consensus.machine.support import SEALED_COUNT, Feature, Support
from consensus.machine.tally import Tally
from consensus.machine.verdict import Reason


@dataclass(frozen=True, slots=True)
class Bloc:
    """Some seats, and their weight together."""

    weight: int = 0
    seats: int = 0

    def __add__(self, other: "Bloc") -> "Bloc":
        return Bloc(self.weight + other.weight, self.seats + other.seats)

    def __sub__(self, other: "Bloc") -> "Bloc":
        return Bloc(self.weight - other.weight, self.seats - other.seats)


NOBODY = Bloc()


class WeightedTally(Tally):
    def __init__(self, seats: Sequence[str], quorum: int, round: int, weights: Mapping[str, int]) -> None:
        super().__init__(seats, quorum, round)
        self._weights = weights
        self.blocs: dict[str, Bloc] = {}
        self._by_unit: dict[str, dict[str, Bloc]] = {}
        self.unheard = self.bloc_of(seats)

    def bloc_of(self, seats: Collection[str]) -> Bloc:
        return Bloc(sum(self._weights[seat] for seat in seats), len(seats))

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        seat = self.bloc_of([ballot.call.seat])
        by_unit = self._by_unit.setdefault(ballot.key, {})
        by_unit[ballot.unit] = by_unit.get(ballot.unit, NOBODY) + seat
        self.blocs[ballot.key] = in_one_unit(by_unit)
        self.unheard -= seat

    def abstain(self, seat: str) -> None:
        super().abstain(seat)
        self.unheard -= self.bloc_of([seat])


def in_one_unit(by_unit: Mapping[str, Bloc]) -> Bloc:
    """The bare ballots, with the most weight and the most seats that any one unit adds. Neither can then fall."""
    bare = by_unit.get("", NOBODY)
    named = [bloc for unit, bloc in by_unit.items() if unit]
    if not named:
        return bare
    return bare + Bloc(max(bloc.weight for bloc in named), max(bloc.seats for bloc in named))


def heaviest(blocs: Sequence[Bloc], tolerate: int) -> tuple[int, int] | None:
    """The place of the sole heaviest bloc with over `tolerate` seats, and its lead over the heaviest other bloc.

    The lead is negative when a bloc with too few seats is heavier.
    """
    backed = [place for place, bloc in enumerate(blocs) if bloc.seats > tolerate]
    top = max((blocs[place].weight for place in backed), default=0)
    leaders = [place for place in backed if blocs[place].weight == top]
    if len(leaders) != 1:
        return None
    (leader,) = leaders
    rivals = [bloc.weight for place, bloc in enumerate(blocs) if place != leader]
    return leader, top - max(rivals, default=0)


@dataclass(frozen=True)
class Weighted(Rule):
    """The heaviest value with more than `tolerate` backers decides, which keeps S2 whatever the weights.

    With `leads`, it must also outweigh every other value by `leads[tolerate]`.
    """

    weights: Mapping[str, int]
    leads: Sequence[int] | None = None

    default_rounds = 1
    needs_tolerate = True
    quorum_decides = False
    _supports = Support("Calibrated weighs sealed ballots", SEALED_COUNT | Feature.ESTIMATE)  # A profile refuses those.

    def order(self, settings: Settings) -> Sequence[str]:
        return settings.order or sorted(settings.seats, key=lambda seat: -self.weights[seat])

    def tally(self, settings: Settings, round: int) -> Tally:
        return WeightedTally(settings.seats, settings.quorum, round, self.weights)

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        blocs = cast(WeightedTally, tally).blocs
        winner = self._winner(list(blocs.values()), settings)
        if winner is not None:
            return Pick(list(blocs)[winner])
        if len(tally.ballots) <= settings.tolerate:
            return "too_few_ballots"
        return "split" if self.leads is None else "low_confidence"

    def settled(self, tally: Tally, settings: Settings) -> bool:
        tally = cast(WeightedTally, tally)
        blocs = list(tally.blocs.values())
        if len(tally.ballots) <= settings.tolerate:
            return len(tally.ballots) + tally.pending <= settings.tolerate
        return self._is_certain(blocs, tally.unheard, settings)

    def needs_more(self, tally: Tally, settings: Settings, open_seats: Collection[str]) -> bool:
        """Wait for the open seats if they could settle it, by all backing one value."""
        tally = cast(WeightedTally, tally)
        asked = tally.bloc_of(open_seats)
        unasked = tally.unheard - asked
        for blocs in _joinings(list(tally.blocs.values()), asked, settings.tolerate):
            if self._winner(blocs, settings) is not None and self._is_certain(blocs, unasked, settings):
                return False
        return True

    def _winner(self, blocs: Sequence[Bloc], settings: Settings) -> int | None:
        """The place of the bloc that wins, if one does."""
        found = heaviest(blocs, settings.tolerate)
        if found is None:
            return None
        place, lead = found
        if self.leads is not None and lead < self.leads[settings.tolerate]:
            return None
        return place

    def _is_certain(self, blocs: list[Bloc], unheard: Bloc, settings: Settings) -> bool:
        """The unheard seats do most for a value, or against its rivals, by all backing it. So only that is tried."""
        winner = self._winner(blocs, settings)
        return all(self._winner(joined, settings) == winner for joined in _joinings(blocs, unheard, settings.tolerate))


def _joinings(blocs: list[Bloc], joiners: Bloc, tolerate: int) -> list[list[Bloc]]:
    """`blocs` after `joiners` all back one value, for each value that could then win or be the winner's main rival."""
    blocs = [*blocs, NOBODY]  # A value that no seat has proposed yet.
    ranked = sorted(range(len(blocs)), key=lambda place: -blocs[place].weight)
    backed = [place for place in ranked if blocs[place].seats + joiners.seats > tolerate]
    joinings = []
    for place in dict.fromkeys(ranked[:2] + backed[:2]):
        joined = list(blocs)
        joined[place] += joiners
        joinings.append(joined)
    return joinings
