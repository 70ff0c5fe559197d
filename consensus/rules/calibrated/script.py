"""The pure part of `Calibrated`: whole-number weights, and a lead that the winner must have."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from consensus.machine.events import Voted
from consensus.machine.settings import Pick, Rule, Settings
from consensus.machine.support import SEALED_COUNT, Feature, Support
from consensus.machine.tally import Tally
from consensus.machine.verdict import PROBABILITY, Reason
from consensus.rules.calibrated.median import ScoreTally
from consensus.rules.calibrated.units import unit_outweighs

SCALE = 1000  # A weight is in thousandths of a unit of log-odds.
# The fit heard every seat. So a probability gives the winner this much of the unheard weight, and a rival the rest.
LIKELY_TO_AGREE = 2 / 3


@dataclass(frozen=True, slots=True)
class Bloc:
    """Some seats, and their weight together."""

    weight: float = 0  # A seat that reads a pair both ways adds halves, so sums stay exact.
    seats: int = 0

    def __add__(self, other: "Bloc") -> "Bloc":
        return Bloc(self.weight + other.weight, self.seats + other.seats)

    def __sub__(self, other: "Bloc") -> "Bloc":
        return Bloc(self.weight - other.weight, self.seats - other.seats)


NOBODY = Bloc()


def bloc_of(seats: Collection[str], weights: Mapping[str, int]) -> Bloc:
    return Bloc(sum(weights[seat] for seat in seats), len(seats))


class WeightedTally(Tally):
    def __init__(self, seats: Sequence[str], quorum: int, round: int, weights: Mapping[str, int]) -> None:
        super().__init__(seats, quorum, round)
        self._weights = weights
        self.blocs: dict[str, Bloc] = {}
        self._by_unit: dict[str, dict[str, Bloc]] = {}
        self.unheard = bloc_of(seats, weights)

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        seat = bloc_of([ballot.call.seat], self._weights)
        by_unit = self._by_unit.setdefault(ballot.key, {})
        by_unit[ballot.unit] = by_unit.get(ballot.unit, NOBODY) + seat
        self.blocs[ballot.key] = in_one_unit(by_unit)
        self.unheard -= seat

    def abstain(self, seat: str) -> None:
        super().abstain(seat)
        self.unheard -= bloc_of([seat], self._weights)

    def stands_in(self, key: str, unit: str) -> bool | None:
        return unit_outweighs(self, self._weights, key, unit)


def in_one_unit(by_unit: Mapping[str, Bloc]) -> Bloc:
    """The bare ballots, with the most weight and the most seats that any one unit adds. Neither can then fall."""
    bare = by_unit.get("", NOBODY)
    named = [bloc for unit, bloc in by_unit.items() if unit]
    if not named:
        return bare
    return bare + Bloc(max(bloc.weight for bloc in named), max(bloc.seats for bloc in named))


def heaviest(blocs: Sequence[Bloc], tolerate: int) -> tuple[int, float] | None:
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

    With `leads`, it must also outweigh every other value by `leads[tolerate]`. Of estimates it takes a weighted median.
    """

    weights: Mapping[str, int]
    leads: Sequence[int] | None = None
    none: int | None = None  # The weight of "none of these", from which a value gets its probability.

    default_rounds = 1
    needs_tolerate = True
    quorum_decides = False
    _feature = Feature.WEIGHTS
    _supports = Support("Calibrated weighs sealed ballots", SEALED_COUNT | Feature.ESTIMATE)

    @property
    def shortfall(self) -> Reason:
        return "split" if self.leads is None else "low_confidence"

    def order(self, settings: Settings) -> Sequence[str]:
        return settings.order or sorted(settings.seats, key=lambda seat: -self.weights[seat])

    def tally(self, settings: Settings, round: int) -> Tally:
        kind = ScoreTally if settings.estimate else WeightedTally
        return kind(settings.seats, settings.quorum, round, self.weights)

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        if isinstance(tally, ScoreTally):
            return tally.pick(settings.tolerate)
        tally = cast(WeightedTally, tally)
        winner = self._winner(list(tally.blocs.values()), settings.tolerate)
        if winner is None:
            return "too_few_ballots" if len(tally.ballots) <= settings.tolerate else self.shortfall
        key = list(tally.blocs)[winner]
        probability = self.probability(tally.blocs[key], tally.blocs.values(), tally.unheard)
        return Pick(key, details={} if probability is None else {PROBABILITY: probability})

    def settled(self, tally: Tally, settings: Settings) -> bool:
        if isinstance(tally, ScoreTally):
            return tally.is_settled(settings.tolerate)
        tally = cast(WeightedTally, tally)
        if len(tally.ballots) <= settings.tolerate:
            return len(tally.ballots) + tally.pending <= settings.tolerate
        return self._is_certain(list(tally.blocs.values()), tally.unheard, settings.tolerate)

    def needs_more(self, tally: Tally, settings: Settings, open_seats: Collection[str]) -> bool:
        """Wait for the open seats if they could settle it, by all backing one value."""
        if isinstance(tally, ScoreTally):
            return not tally.is_settled(settings.tolerate, hoped_for=open_seats)
        tally = cast(WeightedTally, tally)
        asked = self.bloc_of(open_seats)
        unasked = tally.unheard - asked
        hopes = _joinings(list(tally.blocs.values()), asked, settings.tolerate)
        return all(self.certain_winner(blocs, unasked, settings.tolerate) is None for blocs in hopes)

    def bloc_of(self, seats: Collection[str]) -> Bloc:
        return bloc_of(seats, self.weights)

    def certain_winner(self, blocs: list[Bloc], unheard: Bloc, tolerate: int) -> int | None:
        """The place of the bloc that wins, whatever the unheard seats say."""
        winner = self._winner(blocs, tolerate)
        if winner is None or not unheard.seats:
            return winner
        return winner if self._is_certain(blocs, unheard, tolerate) else None

    def probability(self, winner: Bloc, blocs: Iterable[Bloc], unheard: Bloc) -> float | None:
        """The softmax of the weights. It is rounded, so that it replays alike on any machine."""
        if self.none is None:
            return None
        rivals = sorted(bloc.weight for bloc in blocs)
        rivals.remove(winner.weight)
        own = winner.weight + LIKELY_TO_AGREE * unheard.weight
        if unheard.weight:
            strongest = rivals.pop() if rivals else 0
            rivals.append(strongest + (1 - LIKELY_TO_AGREE) * unheard.weight)
        scores = [own, self.none, *rivals]
        top = max(scores)
        total = math.fsum(math.exp((score - top) / SCALE) for score in scores)
        return round(math.exp((own - top) / SCALE) / total, 4)

    def _winner(self, blocs: Sequence[Bloc], tolerate: int) -> int | None:
        """The place of the bloc that wins, if one does."""
        found = heaviest(blocs, tolerate)
        if found is None:
            return None
        place, lead = found
        if self.leads is not None and lead < self.leads[tolerate]:
            return None
        return place

    def _is_certain(self, blocs: list[Bloc], unheard: Bloc, tolerate: int) -> bool:
        """The unheard seats do most for a value, or against its rivals, by all backing it. So only that is tried."""
        winner = self._winner(blocs, tolerate)
        return all(self._winner(joined, tolerate) == winner for joined in _joinings(blocs, unheard, tolerate))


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
