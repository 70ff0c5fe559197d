"""`Ranking` on judges that were recorded with a pair of outputs in both orders."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Self

from consensus.agent import Reply, Request
from consensus.answers.labels import LabelReader
from consensus.council.council import Council
from consensus.experiments.recorded.recordings import SWAPPED, Recorded, Recording
from consensus.experiments.summary import Pooled, Row, grouped
from consensus.learning.calibration.examples import Examples
from consensus.learning.calibration.fit import fit
from consensus.learning.calibration.hearing import Asking
from consensus.learning.calibration.survey import Survey
from consensus.learning.ranked import RankedRound
from consensus.learning.rates.correction import BothShares
from consensus.learning.rates.rate import UNHEARD
from consensus.learning.sealed import SealedRound, is_contested
from consensus.outcome import Decided, Outcome
from consensus.protocols.ranking import Ranking
from consensus.report import Block, Heading, Table
from consensus.rules.calibrated import Calibrated
from consensus.rules.calibrated.profile import answer_kind

LABELS = 30
DRAWS = 20

ONE_WAY = "ranking"
BOTH_WAYS = "ranking, both ways"
PREFERENCE = "larger preference"
BEST_JUDGE = "best judge, both ways"
CALIBRATED = "calibrated ranking"
STAGED = "calibrated ranking, staged"
FEW_LABELS = f"calibrated ranking, {LABELS} contested labels"
METHODS = (BEST_JUDGE, ONE_WAY, BOTH_WAYS, PREFERENCE, CALIBRATED, STAGED, FEW_LABELS)

INTRODUCTION = (
    "Under ranking, each judge is one seat, and the quorum is a majority of them. A judge gives the reply that it was "
    "recorded with for the order in which the council shows it the pair. That reply names the better output in the "
    "words of its own prompt, so it is read as a choice between the two, and passed on as a ranking. The best judge "
    f"is picked with hindsight, and its answer is its larger preference. {LABELS} contested labels are drawn from the "
    f"other folds {DRAWS} times for each fold, and that council is staged."
)


async def _judge(request: Request) -> Reply:
    question: Recorded = request.context
    options = question.options or []
    is_swapped = request.schema["properties"]["answer"]["items"]["enum"] != options
    recorded_as = request.seat + SWAPPED if is_swapped else request.seat
    better = LabelReader(options).read(question.replies.get(recorded_as, ""))
    return Reply([better.key])


def _council(judges: Iterable[str], *, both_ways: bool = True, **settings: Any) -> Council[list[str]]:
    return Council(dict.fromkeys(judges, _judge), answer=Ranking(top=1, both_ways=both_ways), retries=0, **settings)


def _arguments(question: Recorded) -> dict[str, Any]:
    return {"question": question.question, "id": question.id, "options": question.options, "context": question}


async def _outcomes(council: Council[list[str]], questions: Sequence[Recorded]) -> list[Outcome[list[str]]]:
    return [await council.decide(**_arguments(question)) for question in questions]


class SurveyedPairs:
    """One recording, with every judge heard on every pair."""

    def __init__(self, recording: Recording, rounds: Sequence[SealedRound], best: str) -> None:
        self.recording = recording
        self._rounds = rounds
        self._best = best

    @classmethod
    async def survey(cls, recording: Recording) -> Self:
        questions = recording.questions
        survey = Survey(_council(recording.judges).plan)
        rounds = await survey.hear(survey.labelled((_arguments(one), one.gold) for one in questions), Asking())
        scores = {}
        for judge in recording.judges:
            counts = _counts(questions, await _outcomes(_council([judge]), questions), by_preference=True)
            scores[judge] = counts["with_a_coin"]
        return cls(recording, rounds, best=max(scores, key=scores.__getitem__))

    async def shares(self) -> dict[str, list[BothShares]]:
        """For each rate, and each pair: an output's preference, and 1 if it is the better."""
        questions = self.recording.questions
        outcomes = await _outcomes(_council(self.recording.judges), questions)
        shares: dict[str, list[BothShares]] = {}
        for question, outcome in zip(questions, outcomes, strict=True):
            outputs = {"the first is better": (question.options or [""])[0], "the longer is better": question.longer}
            for name, output in outputs.items():
                if output is not None:
                    row = BothShares(outcome.preference.get(output, UNHEARD), 1 if question.gold == output else 0)
                    shares.setdefault(name, []).append(row)
        return shares

    async def run(self, method: str, fold: int, folds: int) -> Row:
        tested = self.recording.questions[fold::folds]
        others = [sealed for place, sealed in enumerate(self._rounds) if place % folds != fold]
        draws = []
        probabilities = []
        for council in self._councils(method, others, fold):
            outcomes = await _outcomes(council, tested)
            draws.append(_counts(tested, outcomes, by_preference=method in (PREFERENCE, BEST_JUDGE)))
            probabilities = _probabilities(tested, outcomes)
        row = {name: fmean(counts[name] for counts in draws) for name in draws[0]}
        row["calls"] /= len(tested)
        kept = probabilities if method in (CALIBRATED, STAGED) else []
        return {**row, "questions": len(tested), "best_judge": self._best, "probabilities": kept}

    def _councils(self, method: str, others: Sequence[SealedRound], fold: int) -> list[Council[list[str]]]:
        if method == BEST_JUDGE:
            return [_council([self._best])]
        if method == FEW_LABELS:
            contested = [one for one in others if isinstance(one, RankedRound) and is_contested(one.favourites)]
            size = min(LABELS, len(contested))
            drawn = [random.Random(f"{fold} {draw}").sample(contested, size) for draw in range(DRAWS)]
            return [self._calibrated(labelled or others, staged=True) for labelled in drawn]
        if method in (CALIBRATED, STAGED):
            return [self._calibrated(others, staged=method == STAGED)]
        return [_council(self.recording.judges, both_ways=method != ONE_WAY)]

    def _calibrated(self, labelled: Sequence[SealedRound], *, staged: bool) -> Council[list[str]]:
        judges = self.recording.judges
        profile = fit(Examples(judges, answer_kind(_council(judges).plan), sample=(), picked=labelled))
        return _council(judges, rule=Calibrated(profile), tolerate=0, staged=staged)


def _answer(outcome: Outcome[list[str]], *, by_preference: bool) -> str | None:
    if not by_preference:
        return outcome.value[0] if isinstance(outcome, Decided) else None
    return next((option for option, share in outcome.preference.items() if share > 0.5), None)


def _counts(
    questions: Sequence[Recorded], outcomes: Sequence[Outcome[list[str]]], *, by_preference: bool
) -> dict[str, float]:
    answers = [_answer(outcome, by_preference=by_preference) for outcome in outcomes]
    are_right = Counter(answer == one.gold for answer, one in zip(answers, questions, strict=True) if answer)
    return {
        "right": are_right[True],
        "wrong": are_right[False],
        "decided": are_right.total(),
        "with_a_coin": are_right[True] + answers.count(None) / 2,
        "calls": sum(outcome.usage.calls for outcome in outcomes),
    }


def _probabilities(questions: Sequence[Recorded], outcomes: Sequence[Outcome[list[str]]]) -> list[tuple[float, bool]]:
    return [
        (outcome.probability, outcome.value == [question.gold])
        for question, outcome in zip(questions, outcomes, strict=True)
        if isinstance(outcome, Decided) and outcome.probability is not None
    ]


def findings(rows: Sequence[Row]) -> list[Block | str]:
    of_pairs = grouped((row for row in rows if "with_a_coin" in row), ["set", "method"])
    if not of_pairs:
        return []
    measures = (Pooled("answered", "decided"), Pooled("right", "with_a_coin"))
    lines = []
    for (name, method), folds in of_pairs.items():
        shown = f"{method}: {folds[0]['best_judge']}" if method == BEST_JUDGE else method
        lines.append([name, shown, *(measure.of(folds) for measure in measures), fmean(row["calls"] for row in folds)])
    columns = ["set", "method", "with an answer", "right, with a coin", "calls"]
    return [Heading("Pairs"), Table(columns, lines, "A pair with no answer counts as half right, as a coin would be.")]
