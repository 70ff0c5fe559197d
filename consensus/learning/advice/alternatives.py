"""Other councils that the same seats could form, and how each does on stored ballots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from consensus.learning.rerun import Rerunner
from consensus.learning.sealed import Prices, SealedRound
from consensus.machine.rules import Plurality, Quorum
from consensus.machine.settings import Rule, Settings
from consensus.rules.ladder import Ladder

MAX_SEATS_APART = 15  # A larger roster is not also tried without each seat.
WITHOUT, ONLY = "majority without ", "only "
BY_SEAT = (WITHOUT, ONLY)  # How the names of those that are tried for each seat begin.


@dataclass
class Totals:
    """How a council did on some rounds. Those that could not be replayed are counted only in `missing`."""

    replayed: int = 0
    missing: int = 0
    decided: int = 0
    same: int = 0  # As the outcome that was stored.
    right: int = 0
    calls: int = 0
    dollars: float = 0.0
    unpriced: int = 0  # Rounds whose cost is unknown, and so is not in `dollars`.
    most_dollars: float = 0.0

    def add(self, sealed: SealedRound, key: str | None, calls: int, dollars: float | None, most_dollars: float) -> None:
        """One round, in which the council decided `key`, or nothing."""
        self.replayed += 1
        if key is not None:
            self.decided += 1
        if key == sealed.won:
            self.same += 1
        if key == sealed.gold:
            self.right += 1
        self.calls += calls
        if dollars is None:
            self.unpriced += 1
        else:
            self.dollars += dollars
        self.most_dollars += most_dollars

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})


class Alternative:
    def __init__(self, name: str, settings: Settings, prices: Prices) -> None:
        self.name = name
        self._prices = prices
        self.settings = settings
        self._rerun = Rerunner(self.settings)

    @classmethod
    def of(cls, name: str, seats: Sequence[str], rule: Rule, prices: Prices, **more: Any) -> Self:
        """Of one round, and staged unless `more` says otherwise."""
        more.setdefault("staged", True)
        return cls(name, Settings.of(seats, rule, rounds=1, **more), prices)

    @property
    def withstands(self) -> int:
        """The liars that every one of its outcomes withstands."""
        settings, rule = self.settings, self.settings.rule
        if isinstance(rule, Ladder):
            return 0 if rule.fallback else max(1, settings.tolerate)
        return settings.quorum - 1 if type(rule) is Quorum else settings.tolerate

    def totals(self, rounds: Sequence[SealedRound]) -> Totals:
        totals = Totals()
        for sealed in rounds:
            if run := self._rerun(sealed):
                totals.add(sealed, run.key, len(run.asked), run.dollars(sealed, self._prices), run.most_dollars(sealed))
            else:
                totals.missing += 1
        return totals


def are_priced(seats: Sequence[str], prices: Prices) -> bool:
    """Whether they can be ranked by cost."""
    return all(seat in prices for seat in seats)


def usual_alternatives(seats: Sequence[str], prices: Prices) -> Iterator[Alternative]:
    """Those that need no label to choose."""
    n = len(seats)
    majority = n // 2 + 1
    if n < 2:
        return
    yield Alternative.of(f"quorum {majority} of {n}, all asked at once", seats, Quorum(), prices, staged=False)
    for quorum in sorted({majority, (majority + n) // 2, n}):
        yield Alternative.of(f"quorum {quorum} of {n}", seats, Quorum(), prices, quorum=quorum)
    yield Alternative.of("plurality", seats, Plurality(), prices, tolerate=0)
    if are_priced(seats, prices):
        by_price = sorted(seats, key=prices.__getitem__)
        yield Alternative.of("ladder, cheapest first", by_price, Ladder(), prices, tolerate=0)
    else:
        yield Alternative.of("ladder", seats, Ladder(), prices, tolerate=0)
    if 2 < n <= MAX_SEATS_APART:
        for seat in seats:
            yield Alternative.of(WITHOUT + seat, [other for other in seats if other != seat], Quorum(), prices)
    for seat in seats[:MAX_SEATS_APART]:
        yield Alternative.of(ONLY + seat, [seat], Quorum(), prices)
