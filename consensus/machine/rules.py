"""The basic rules."""

from bisect import insort
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, cast

from consensus.machine.events import Voted
from consensus.machine.settings import Pick, Rule, Settings
from consensus.machine.support import EVERYTHING, Feature, Support
from consensus.machine.tally import Tally
from consensus.machine.verdict import Reason


def shortfall(tally: Tally) -> Reason:
    return "split" if len(tally.ballots) >= tally.quorum else "too_few_ballots"


def _shortfall_is_known(tally: Tally) -> bool:
    return len(tally.ballots) >= tally.quorum or tally.hopeless(tally.quorum)


class _EqualVotes(Rule):
    def order_by_price(self, settings: Settings, prices: Mapping[str, float]) -> Sequence[str]:
        """The cheapest first. A seat with no price may be free or dear, so it keeps its place."""
        if not prices or type(self).order is not Rule.order:
            return ()
        cheapest = iter(sorted((seat for seat in settings.seats if seat in prices), key=prices.__getitem__))
        return [next(cheapest) if seat in prices else seat for seat in settings.seats]


@dataclass(frozen=True)
class Quorum(_EqualVotes):
    """Only a quorum decides."""

    name = "quorum"
    _feature = Feature.NOTHING

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        return shortfall(tally)

    def settled(self, tally: Tally, settings: Settings) -> bool:
        return tally.unreachable and _shortfall_is_known(tally)


@dataclass(frozen=True)
class Plurality(_EqualVotes):
    """The sole leader decides, if it has more than `tolerate` ballots."""

    name = "plurality"
    _feature = Feature.PLURALITY
    needs_tolerate = True

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        if tally.leader is not None and tally.top > max(tally.second, settings.tolerate):
            return Pick(tally.leader)
        return shortfall(tally)

    def settled(self, tally: Tally, settings: Settings) -> bool:
        won = tally.top > max(tally.second + tally.pending, settings.tolerate)
        return won or (tally.top + tally.pending <= settings.tolerate and _shortfall_is_known(tally))


class RankedTally(Tally):
    """A tally of numbers, which also keeps their keys in order."""

    def __init__(self, seats: Sequence[str], quorum: int, round: int) -> None:
        super().__init__(seats, quorum, round)
        self.ranked: list[tuple[Decimal, str]] = []
        self._in_unit = Counter[str]()

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        insort(self.ranked, (Decimal(ballot.key), ballot.key))
        if ballot.unit:
            self._in_unit[ballot.unit] += 1

    @property
    def in_other_units(self) -> int:
        """The ballots that name another unit than the commonest. Each is as good as a lie."""
        return self._in_unit.total() - max(self._in_unit.values(), default=0)


@dataclass(frozen=True)
class Median(_EqualVotes):
    """The lower median of at least n - f ballots decides."""

    name = "median"
    _supports = Support("Median needs numbers", EVERYTHING & ~Feature.EXACT)

    def tally(self, settings: Settings, round: int) -> Tally:
        return RankedTally(settings.seats, settings.quorum, round)

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        tally = cast(RankedTally, tally)
        if len(tally.ranked) < settings.enough and tally.winner is None:
            return "too_few_ballots"
        if tally.in_other_units > settings.tolerate:
            return "split"
        middle = (len(tally.ranked) - 1) // 2
        return Pick(tally.ranked[middle][1], withstands=max(0, middle - tally.in_other_units))

    def settled(self, tally: Tally, settings: Settings) -> bool:
        tally = cast(RankedTally, tally)
        ranked = tally.ranked
        if len(ranked) < settings.enough:
            return tally.hopeless(settings.enough)
        if tally.pending and tally.in_other_units + tally.pending > settings.tolerate:
            return False
        # The median moves furthest when every pending ballot lands on the same side of it.
        middle = (len(ranked) + tally.pending - 1) // 2
        return ranked[middle - tally.pending] == ranked[middle]


@dataclass(frozen=True)
class Lottery(Rule):
    """One of at least n - f sealed ballots decides. Without a `seed`, nobody can foresee which."""

    seed: Annotated[int | None, "Fixes the draws, so that anyone who knows it can foresee them."] = None

    name = "lottery"
    default_rounds = 1
    draws = True

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        ballots = tally.in_roster_order()
        if len(ballots) < settings.enough:
            return "too_few_ballots"
        return Pick(ballots[draw % len(ballots)].key, withstands=0)

    def settled(self, tally: Tally, settings: Settings) -> bool:
        return tally.hopeless(settings.enough) if tally.round == 1 else tally.unreachable
