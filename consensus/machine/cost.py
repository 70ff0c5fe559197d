"""Dollars that were reported, beside the most that may have been billed."""

import math
from dataclasses import dataclass
from typing import Self

from consensus.machine.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Cost:
    """`most` adds the ceiling of each call that reported no cost. It is infinite if such a call had none."""

    dollars: float = 0.0
    most: float = 0.0

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        if verdict.unpriced:
            return cls(verdict.usage.dollars, math.inf)
        return cls(verdict.usage.dollars, verdict.charged.dollars or 0.0)

    def __add__(self, other: "Cost") -> "Cost":
        # Rounded to the account's billionths, so that equal sums stay equal.
        return Cost(round(self.dollars + other.dollars, 9), round(self.most + other.most, 9))

    def to_dict(self) -> dict[str, float | None]:
        return {"dollars": self.dollars, "most_dollars": bound_or_none(self.most)}


def bound_or_none(most: float) -> float | None:
    """For JSON, which has no infinity."""
    return None if math.isinf(most) else most
