"""A sealed round of scores: one estimate, or the fields of a rubric whose medians are taken."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from statistics import fmean

from consensus.learning.sealed import MISS, Backing, SealedRound, WeightedChoice
from consensus.machine.events import Voted
from consensus.machine.verdict import Verdict
from consensus.protocols.fields.parts import Part, path_to
from consensus.protocols.fields.script import FILL
from consensus.rules.calibrated.median import WeightedScore, fewest_scores, weighted_median

FURTHEST = 1e100  # So that a liar's score cannot overflow a sum.

Scores = Mapping[str, Decimal]  # By path.


@dataclass(frozen=True, kw_only=True)
class ScoredRound(SealedRound):
    """Its `gold` is a person's answer as JSON text. An answer's error is its mean distance from that."""

    rubric: Part | None = None

    phases = ("vote", FILL)

    def whole_ballots(self, verdict: Verdict) -> dict[str, Voted]:
        return {voted.call.seat: voted for voted in verdict.ballots if voted.call.round == 1}

    @property
    def needs_no_ballot(self) -> bool:
        return bool(self.gold) and not self._wanted

    def error_of(self, seat: str) -> float:
        return self._error(self._given.get(seat, {}))

    def error_of_answer(self, value: str) -> float:
        return self._error(self._scores_in(value))

    def share_far_off(self, seat: str, near: Decimal) -> float | None:
        """Of its scores, those that miss the gold by more than `near` times that."""
        given = self._given[seat]
        are_far = [abs(given[path] - it) > near * abs(it) for path, it in self._wanted.items() if path in given]
        return fmean(are_far) if are_far else None

    @property
    def is_all_scores(self) -> bool:
        """Whether nothing else is voted on."""
        parts = self.rubric.fields.values() if self.rubric else ()
        return self.rubric is None or (bool(parts) and all(part.treatment in ("median", "free") for part in parts))

    @cached_property
    def backings(self) -> list[Backing]:
        """Each cut is a choice: a weighted median is right if most weight is on the label's side of them all."""
        return [backing for path in self._wanted for backing in self._cuts(path)]

    def choice_under(self, weights: Mapping[str, int], tolerate: int) -> WeightedChoice | None:
        medians = {}
        for path in self._wanted:
            scores = [WeightedScore(number, weights[seat]) for seat, number in self._given_at(path).items()]
            if len(scores) < fewest_scores(len(weights), tolerate):
                return None
            medians[path] = weighted_median(scores, tolerate)
        return WeightedChoice(lead=0, error=self._error(medians))

    def _cuts(self, path: str) -> Iterator[Backing]:
        given, wanted = self._given_at(path), self._wanted[path]
        for cut in sorted({wanted, *given.values()})[:-1]:
            sides: dict[str, dict[str, float]] = {}
            for seat, number in given.items():
                sides.setdefault(str(number > cut), {})[seat] = 1
            yield Backing(sides, str(wanted > cut))

    def _error(self, scores: Scores) -> float:
        if not self._wanted.keys() <= scores.keys():
            return MISS
        return fmean(min(float(abs(scores[path] - wanted)), FURTHEST) for path, wanted in self._wanted.items())

    def _given_at(self, path: str) -> dict[str, Decimal]:
        return {seat: scores[path] for seat, scores in self._given.items() if path in scores}

    @cached_property
    def _given(self) -> dict[str, Scores]:
        return {seat: self._scores_in(ballot.value) for seat, ballot in self.ballots.items()}

    @cached_property
    def _wanted(self) -> Scores:
        return self._scores_in(self.gold)

    def _scores_in(self, text: str) -> Scores:
        return dict(_scores_at("", self.rubric, json.loads(text)))


def _scores_at(path: str, part: Part | None, data: object) -> Iterator[tuple[str, Decimal]]:
    """Rows of a list are left out, since one seat's need not be another's."""
    if part is None or part.treatment == "median":
        with suppress(InvalidOperation):
            if (number := Decimal(str(data))).is_finite():
                yield path, number
    elif part.kind == "object" and isinstance(data, dict):
        for name, item in data.items():
            if inner := part.field(name):
                yield from _scores_at(path_to(path, name), inner, item)
