"""Other councils that the same seats could form, and how each does on stored ballots."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from consensus.learning.rerun import Rerunner
from consensus.learning.sealed import Sealed
from consensus.machine.rules import Plurality, Quorum
from consensus.machine.settings import Rule, Settings
from consensus.rules.calibrated.script import Weighted
from consensus.rules.ladder import Ladder

MAX_SEATS_APART = 15  # A larger roster is not also tried without each seat.
BY_SEAT = WITHOUT, ONLY = "majority without ", "only "  # How the names of those that are tried for each seat begin.


class Known(NamedTuple):
    """A question's sealed ballots, and the key to compare an outcome with: a label's, or what was decided."""

    sealed: Sealed
    key: str | None


@dataclass(frozen=True)
class Totals:
    """Sums over the questions that could be replayed."""

    replayed: int = 0
    missing: int = 0
    decided: int = 0
    matching: int = 0
    calls: int = 0
    dollars: float = 0.0
    unpriced: int = 0  # Questions whose cost is unknown, and so is not in `dollars`.
    most_dollars: float = 0.0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})


class Alternative:
    def __init__(self, name: str, settings: Settings, prices: Mapping[str, float]) -> None:
        self.name, self.prices = name, prices
        self.settings = replace(settings, order=settings.order or settings.priced_order(prices))
        self._rerun = Rerunner(self.settings)

    @classmethod
    def of(cls, name: str, seats: Sequence[str], rule: Rule, prices: Mapping[str, float], **more: Any) -> "Alternative":
        return cls(name, Settings.of(seats, rule, rounds=1, **{"staged": True, **more}), prices)

    @property
    def withstands(self) -> int:
        """The liars that every one of its outcomes withstands."""
        settings, rule = self.settings, self.settings.rule
        if isinstance(rule, Ladder):
            return 0 if rule.fallback else max(1, settings.tolerate)
        return settings.quorum - 1 if type(rule) is Quorum else settings.tolerate

    def totals(self, questions: Sequence[Known]) -> Totals:
        runs = [(one, run) for one in questions if (run := self._rerun(one.sealed))]
        costs = [run.dollars(one.sealed, self.prices) for one, run in runs]
        return Totals(
            replayed=len(runs),
            missing=len(questions) - len(runs),
            decided=sum(run.key is not None for _, run in runs),
            matching=sum(run.key == one.key for one, run in runs),
            calls=sum(len(run.asked) for _, run in runs),
            dollars=sum(filter(None, costs)),
            unpriced=costs.count(None),
            most_dollars=sum(run.most_dollars(one.sealed) for one, run in runs),
        )

    def config(self) -> str:
        """As TOML. The journal knows a seat only by its name, which by default is its model's."""
        settings, rule = self.settings, self.settings.rule
        keys: dict[str, Any] = {"profile": "profile.json"} if isinstance(rule, Weighted) else {"rule": rule.name}
        keys |= {"fallback": rule.fallback} if isinstance(rule, Ladder) and rule.fallback else {}
        keys |= {"quorum": settings.quorum} if rule.quorum_decides else {}
        keys |= {"tolerate": settings.tolerate, "rounds": 1, "staged": settings.staged}
        lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in keys.items()]
        for seat in settings.seats:
            name = json.dumps(seat, ensure_ascii=False)
            lines += ["", "[[seats]]", f"name = {name}", f"model = {name}  # And the rest of this seat's settings."]
        return "\n".join(lines) + "\n"


def are_priced(seats: Sequence[str], prices: Mapping[str, float]) -> bool:
    """Whether they can be ranked by cost."""
    return all(seat in prices for seat in seats)


def usual_alternatives(seats: Sequence[str], prices: Mapping[str, float]) -> Iterator[Alternative]:
    """Those that need no label to choose."""
    n, majority = len(seats), len(seats) // 2 + 1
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
    for seat in seats if 2 < n <= MAX_SEATS_APART else ():
        yield Alternative.of(WITHOUT + seat, [other for other in seats if other != seat], Quorum(), prices)
    for seat in seats[:MAX_SEATS_APART]:
        yield Alternative.of(ONLY + seat, [seat], Quorum(), prices)
