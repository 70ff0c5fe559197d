"""What a calibration learned. Its fields are a file format, and hold no question, reply or label."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from consensus.rules.calibrated.bound import Trial
from consensus.rules.calibrated.kinds import OF_SCORES

Weight = Annotated[int, Field(ge=0, strict=True)]  # Thousandths of a unit of log-odds.
Price = Annotated[float, Field(ge=0, lt=1e12)]
Distance = Annotated[float, Field(ge=0)]  # The mean distance of scores, or a ranking's share of missed pairs.
NoneWeight = Annotated[int, Field(strict=True, gt=-(10**9), lt=10**9)]  # Of "none of these".
Power = Annotated[float, Field(ge=0, le=1)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SeatRecord(_Record):
    weight: Weight
    right: NonNegativeInt
    unreadable: NonNegativeInt  # It replied, but with no ballot.
    failed: NonNegativeInt  # An outage or a time limit left it with no reply.
    same_mistakes: dict[str, NonNegativeInt]  # How often each seat gave this one's wrong answer.
    error: Distance | None = None


class Score(_Record):
    """The council's cross-validated results. `gained` and `lost` compare it with the best seat, example by example."""

    right: NonNegativeInt
    gained: NonNegativeInt
    lost: NonNegativeInt
    error: Distance | None = None


class Certificate(_Record):
    """Weights fitted without `examples`, and what each lead did on those: one list for each `tolerate`."""

    weights: dict[str, Weight]
    examples: NonNegativeInt
    trials: list[list[Trial]]
    none: NoneWeight | None = None


class StoredFingerprint(_Record):
    seats: dict[str, dict[str, str]]
    descriptions: dict[str, str] | None = None


class Findings(_Record):
    """`scores` has one entry for each `tolerate` that the roster allows. Older versions lack fields with defaults."""

    version: Literal[1, 2, 3]
    answer: str
    examples: PositiveInt
    seats: dict[str, SeatRecord] = Field(min_length=1)
    scores: list[Score]
    certificate: Certificate
    picked: NonNegativeInt = 0  # Examples that were not drawn at random. They fit weights, and are in no count.
    prices: dict[str, Price] = {}  # The dollars that a ballot cost.
    price_powers: list[Power] = []  # Which order of asking cost least, from tolerate=0 up. The last serves the rest.
    fingerprint: StoredFingerprint | None = None  # Of the council whose ballots these were.
    none: NoneWeight | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        certificate = self.certificate
        rosters = [certificate.weights, *(seat.same_mistakes for seat in self.seats.values())]
        if any(roster.keys() != self.seats.keys() for roster in rosters):
            raise ValueError("its parts name different seats")
        levels = (len(self.seats) + 1) // 2
        if len(self.scores) != levels or len(certificate.trials) != levels:
            raise ValueError("it lacks the results for some value of tolerate")
        if not self._counts_agree():
            raise ValueError("its counts contradict each other")
        return self

    def _counts_agree(self) -> bool:
        trials = [trial for level in self.certificate.trials for trial in level]
        if not all(0 <= trial.wrong <= trial.decided <= self.certificate.examples for trial in trials):
            return False
        has_a_price = any(price > 1e-300 for price in self.prices.values())  # The order of asking divides by it.
        if self.price_powers and not has_a_price:
            return False
        return self.picked <= self.examples

    @property
    def measured(self) -> int:
        """The examples behind every count and score."""
        return self.examples - self.picked

    @property
    def is_of_scores(self) -> bool:
        return self.answer.startswith(OF_SCORES)

    @property
    def weights(self) -> dict[str, int]:
        return {name: seat.weight for name, seat in self.seats.items()}


def best_of(seats: Mapping[str, SeatRecord], examples: int) -> str:
    """The most often right. Of scores and rankings, the least wrong among the seats that answered most examples."""
    errors = {
        name: seat.error
        for name, seat in seats.items()
        if seat.error is not None and 2 * (seat.unreadable + seat.failed) < examples
    }
    if errors:
        return min(errors, key=errors.__getitem__)
    return max(seats, key=lambda name: seats[name].right)
