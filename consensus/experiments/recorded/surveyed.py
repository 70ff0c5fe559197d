"""A recording of labels or numbers, as the council reads it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

from consensus.council.council import Council
from consensus.experiments.recorded.recordings import Price, Recorded, Recording, reciters
from consensus.learning.calibration.examples import Examples
from consensus.learning.calibration.fit import fit
from consensus.learning.calibration.hearing import Asking
from consensus.learning.calibration.survey import Survey
from consensus.learning.sealed import PastBallot, SealedRound
from consensus.rules.calibrated import Profile
from consensus.rules.calibrated.profile import answer_kind

FOLDS = 5


class Surveyed:
    """One recording, with every seat heard once. Seats answer alone, so that survey serves every fold and roster."""

    def __init__(
        self, recording: Recording, rounds: Sequence[SealedRound], answer: str, prices: Mapping[str, Price]
    ) -> None:
        self.recording = recording
        self.prices = prices
        self._answer = answer
        self.heard: list[tuple[Recorded, SealedRound]] = []
        for question, seen in zip(recording.questions, rounds, strict=True):
            dollars = {seat: question.dollars(seat, price) for seat, price in prices.items()}
            ballots = {seat: ballot._replace(dollars=dollars.get(seat)) for seat, ballot in seen.ballots.items()}
            self.heard.append((question, replace(seen, ballots=ballots)))
        right = Counter(seat for seen in rounds for seat, key in seen.keys.items() if key == seen.gold)
        self.ranked = sorted(recording.seats, key=lambda seat: -right[seat])  # The best first.
        self._profiles: dict[tuple[int, int, bool], Profile] = {}

    @classmethod
    async def survey(cls, recording: Recording, prices: Mapping[str, Price]) -> Self:
        plan = Council(reciters(recording.seats), answer=recording.answer, retries=0).plan
        survey = Survey(plan)
        examples = survey.labelled((question.arguments(), question.gold) for question in recording.questions)
        return cls(recording, await survey.hear(examples, Asking()), answer_kind(plan), prices)

    def inside(self, fold: int) -> list[tuple[Recorded, SealedRound]]:
        return self.heard[fold::FOLDS]

    def outside(self, fold: int) -> list[SealedRound]:
        return [heard for _, heard in self._other_folds(fold)]

    def profile_by_cost(self, fold: int) -> Profile:
        return fit(Examples(self.recording.seats, self._answer, self.outside(fold)))

    def profile(self, fold: int, colluders: Sequence[str], seen: bool) -> Profile:
        """Fitted on every fold but this one, and blind to prices. Colluders that are `seen` lie there too."""
        key = (fold, len(colluders), seen)
        if key not in self._profiles:
            examples = []
            for question, heard in self._other_folds(fold):
                added = dict.fromkeys(colluders, best_lie(question, heard)) if seen else self._copied(heard, colluders)
                ballots = {seat: PastBallot(voted) for seat, voted in {**heard.keys, **added}.items()}
                examples.append(replace(heard, ballots=ballots))
            self._profiles[key] = fit(Examples([*self.recording.seats, *colluders], self._answer, examples))
        return self._profiles[key]

    def _other_folds(self, fold: int) -> list[tuple[Recorded, SealedRound]]:
        return [pair for place, pair in enumerate(self.heard) if place % FOLDS != fold]

    def _copied(self, heard: SealedRound, colluders: Sequence[str]) -> dict[str, str]:
        """The keys of colluders that each copy one of the strongest models."""
        models = zip(colluders, self.ranked, strict=False)
        return {colluder: heard.keys[model] for colluder, model in models if model in heard.keys}


def best_lie(question: Recorded, heard: SealedRound) -> str:
    """The wrong answer that most honest seats give, since it needs the fewest further ballots."""
    wrong = Counter(key for key in heard.keys.values() if key != heard.gold)
    if wrong:
        return max(sorted(wrong), key=wrong.__getitem__)
    for option in question.options or ("0", "1"):
        if option != heard.gold:
            return option
    return heard.gold
