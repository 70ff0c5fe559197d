"""Rules on recorded labels and numbers, with and without colluders."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from consensus.council.council import Council
from consensus.experiments.recorded import learning, pairs, rates
from consensus.experiments.recorded.learning import BY_COST, FEW_LABELS, LADDER
from consensus.experiments.recorded.recordings import Price, Recorded, Recording, reciters
from consensus.experiments.recorded.surveyed import FOLDS, Surveyed, best_lie
from consensus.experiments.summary import Mean, Pooled, Row, Summary, grouped, grouped_by
from consensus.learning.sealed import SealedRound
from consensus.machine.rules import Plurality
from consensus.outcome import Decided, Outcome, verdict_of
from consensus.report import Block, Heading, Interval, Plot, Series, Table, mean
from consensus.rules.adaptive import Adaptive
from consensus.rules.calibrated import Calibrated

BEST = "best single"
PLURALITY = "plurality"
QUORUM = "staged quorum"
CALIBRATED = "calibrated"
ALL_HEARD = "calibrated, all heard"
ADAPTIVE = "adaptive"
TOLERANT = "calibrated, tolerate=1"
SEEN = "calibrated, seen"  # The colluders lie during calibration too.
UNSEEN = "calibrated, unseen"  # They copy strong models until then.
GUARDED = "calibrated, unseen, tolerated"

_COMPARED = (PLURALITY, QUORUM, CALIBRATED, ADAPTIVE)  # With the best single model.
_ATTACKED = (PLURALITY, QUORUM, SEEN, UNSEEN, GUARDED)

INTRODUCTION = (
    "Each seat gives a real model's recorded reply, which the council reads from its raw text; where a file "
    "has no text, it gives the recorded answer. There is one round and no retry. Each question is decided "
    f"with a profile fitted on the other {FOLDS - 1} of {FOLDS} folds, and tolerate=0 unless stated. The best "
    "single model is picked with hindsight, through the same reader.",
    "Accuracy counts an undecided question as a miss. Coverage is the share decided, and error is the share "
    "of those that are wrong. A fold whose examples cannot certify a max_error decides nothing.",
    "Colluders are scripted seats added to the roster. They all give the wrong answer that is most common "
    "among the honest seats. Seen: they also did so during calibration. Unseen: they copied the strongest "
    "models then. Tolerated: tolerate is their number.",
)


def conditions(
    recording: Recording, bounded: Iterable[str], colluders: Sequence[int], *, has_prices: bool
) -> list[tuple[int, str]]:
    """`bounded` names the methods that have a `max_error`."""
    if recording.samples:
        return [(0, method) for method in (BEST, PLURALITY, QUORUM, ADAPTIVE)]
    seats = len(recording.seats)
    honest = [BEST, PLURALITY, QUORUM, CALIBRATED, ALL_HEARD]
    if seats > 2:
        honest.append(TOLERANT)
    honest += [*bounded, FEW_LABELS]
    if has_prices and seats > 1:
        honest += [BY_COST, LADDER]
    if recording.judges:
        honest += [*pairs.METHODS, rates.METHOD]
    attacked = [(added, method) for added in colluders if 0 < added < seats for method in _ATTACKED]
    return [(0, method) for method in honest] + attacked


async def run(data: Surveyed, method: str, fold: int, added: int, max_error: float | None) -> Row:
    tested = data.inside(fold)
    if method == FEW_LABELS:
        return learning.on_few_labels(data.recording.seats, data.outside(fold), [heard for _, heard in tested], fold)
    colluders = [f"colluder {number}" for number in range(1, added + 1)]
    council = _council(data, method, fold, colluders, max_error)
    best = data.ranked[0]
    counts = dict.fromkeys(("right", "decided", "wrong", "gained", "lost", "calls"), 0)
    dollars = 0.0
    probabilities = []
    for question, heard in tested:
        is_right = False
        if council is not None:
            outcome = await council.decide(**question.arguments(_lies(colluders, question, heard)))
            counts["calls"] += outcome.usage.calls
            dollars += _dollars(outcome, question, data.prices)
            if isinstance(outcome, Decided):
                is_right = _key_of(outcome) == heard.gold
                counts["decided"] += 1
                counts["right" if is_right else "wrong"] += 1
                if method in (CALIBRATED, ALL_HEARD) and outcome.probability is not None:
                    probabilities.append((outcome.probability, is_right))
        best_is_right = heard.keys.get(best) == heard.gold
        if is_right != best_is_right:
            counts["gained" if is_right else "lost"] += 1
    calls = counts["calls"] / len(tested)
    counted = {**counts, "questions": len(tested), "calls": calls, "dollars": dollars}
    return {**counted, "best": best, "probabilities": probabilities}


def _lies(colluders: Sequence[str], question: Recorded, heard: SealedRound) -> dict[str, str]:
    return dict.fromkeys(colluders, json.dumps({"answer": best_lie(question, heard)}))


def _dollars(outcome: Outcome[Any], question: Recorded, prices: Mapping[str, Price]) -> float:
    called = {ballot.seat for ballot in outcome.ballots} | {fault.seat for fault in outcome.faults}
    called.update(verdict_of(outcome).cancelled)
    return math.fsum(question.dollars(seat, price) for seat, price in prices.items() if seat in called)


def _key_of(outcome: Decided[Any]) -> str:
    authors_ballots = [ballot for ballot in outcome.ballots if ballot.seat == outcome.author]
    return authors_ballots[0].key


def _council(
    data: Surveyed, method: str, fold: int, colluders: list[str], max_error: float | None
) -> Council[Any] | None:
    """None, where the examples cannot certify `max_error`."""
    seats = data.ranked[:1] if method == BEST else [*data.recording.seats, *colluders]
    tolerate = {TOLERANT: 1, GUARDED: len(colluders)}.get(method, 0)
    settings: dict[str, Any] = {"answer": data.recording.answer, "retries": 0, "tolerate": tolerate, "staged": True}
    settings["wait_for_all"] = method == ALL_HEARD
    if method == PLURALITY:
        settings |= {"rule": Plurality(), "staged": False}
    elif method == ADAPTIVE:
        settings["rule"] = Adaptive()
    elif method == LADDER:
        chosen = learning.chosen_ladder(seats, data.outside(fold))
        seats = list(chosen.seats)
        settings["rule"] = chosen.rule
    elif method not in (BEST, QUORUM):
        profile = data.profile_by_cost(fold) if method == BY_COST else data.profile(fold, colluders, method == SEEN)
        try:
            return Council(reciters(seats), rule=Calibrated(profile, max_error=max_error), **settings)
        except ValueError:
            if max_error is None:
                raise
            return None
    return Council(reciters(seats), rounds=1, **settings)


def findings(rows: Sequence[Row], summary: Summary) -> list[Block | str]:
    if not rows:
        return []
    blocks: list[Block | str] = [Heading("Against the best single model"), _accuracy_against_calls(rows), _gains(rows)]
    blocks += learning.cost_findings(rows, BEST)
    for name in dict.fromkeys(row["set"] for row in rows if row["colluders"]):
        blocks += _under_collusion(name, [line for line in summary.lines if line["set"] == name])
    return blocks


def _accuracy_against_calls(rows: Sequence[Row]) -> Plot:
    """One line a set, from its best model through the calibrated council to the plurality of all seats."""
    accuracy = Pooled("accuracy", "right")
    calls = Mean("calls")
    series = []
    for name, own in grouped_by(rows, "set").items():
        folds = grouped_by((row for row in own if not row["colluders"]), "method")
        methods = [method for method in (BEST, CALIBRATED, ADAPTIVE, PLURALITY) if method in folds]
        points = [(calls.of(folds[method]).value, accuracy.of(folds[method])) for method in methods]
        series.append(Series(name, points, marks=methods))
    return Plot("Accuracy against calls", series, x="calls per question", y="accuracy", percent=True, log_x=True)


def _gains(rows: Sequence[Row]) -> Table:
    honest = [row for row in rows if not row["colluders"] and row["method"] in _COMPARED]
    lines = [
        [name, method, folds[0]["best"], _gain(folds)]
        for (name, method), folds in grouped(honest, ["set", "method"]).items()
    ]
    caption = "The difference in accuracy, paired question by question."
    return Table(["set", "method", "best model", "gain"], lines, caption)


def _gain(folds: Sequence[Row]) -> Interval:
    gained = sum(row["gained"] for row in folds)
    lost = sum(row["lost"] for row in folds)
    level = sum(row["questions"] for row in folds) - gained - lost
    return mean([1] * gained + [-1] * lost + [0] * level, percent=True)


def _under_collusion(name: str, lines: Sequence[Row]) -> list[Block]:
    blocks: list[Block] = [Heading(f"Colluders: {name}")]
    for measure, title in (("accuracy", "Right decisions"), ("error", "Wrong decisions, among those made")):
        series = [
            Series(method, [(line["colluders"], line[measure]) for line in lines if _is_on_curve(line, method)])
            for method in _ATTACKED
        ]
        blocks.append(Plot(f"{title}: {name}", series, x="colluding seats added", y=measure, percent=True))
    return blocks


def _is_on_curve(line: Row, method: str) -> bool:
    """With no colluder, the curves of "calibrated, seen" and its like all start from "calibrated"."""
    wanted = method if line["colluders"] else method.partition(",")[0]
    return bool(line["method"] == wanted)
