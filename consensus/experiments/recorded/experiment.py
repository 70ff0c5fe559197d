"""Rules compared on the recorded replies of real models, under cross-validation."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from consensus.council.council import Council
from consensus.driver.recording import unrecorded
from consensus.experiments.harness import Experiment, Inputs, Mean, Rate, Row, Summary, grouped
from consensus.experiments.recorded import learning, objects, pairs, tool_calls
from consensus.experiments.recorded.learning import BY_COST, FEW_LABELS, LADDER
from consensus.experiments.recorded.recordings import (
    PRICES,
    Price,
    Recorded,
    Recording,
    prices_beside,
    read_recording,
    reciters,
)
from consensus.experiments.summary import Pooled
from consensus.fingerprint import digest
from consensus.learning.calibration.fit import fit
from consensus.learning.calibration.survey import Observation, Survey
from consensus.machine.rules import Plurality
from consensus.outcome import Decided, verdict_of
from consensus.report import Block, Heading, Interval, Plot, Series, Table, mean
from consensus.rules.adaptive.script import Adaptive
from consensus.rules.calibrated import Calibrated, Profile
from consensus.rules.calibrated.profile import answer_kind

FOLDS = 5
BEST, PLURALITY, QUORUM, CALIBRATED, ADAPTIVE = "best single", "plurality", "staged quorum", "calibrated", "adaptive"
TOLERANT = "calibrated, tolerate=1"
# A colluder that is seen lies during calibration too. One that is unseen copies a strong model until then.
SEEN, UNSEEN, GUARDED = "calibrated, seen", "calibrated, unseen", "calibrated, unseen, tolerated"


class _Set:
    """One recording, with every seat heard once. Seats answer alone, so that survey serves every fold and roster."""

    def __init__(
        self, recording: Recording, observations: Sequence[Observation], answer: str, prices: Mapping[str, Price]
    ) -> None:
        self.recording, self._answer = recording, answer
        self.heard = [
            (question, replace(seen, dollars={seat: question.dollars(seat, price) for seat, price in prices.items()}))
            for question, seen in zip(recording.questions, observations, strict=True)
        ]
        right = Counter(seat for seen in observations for seat, key in seen.keys.items() if key == seen.gold)
        self.ranked = sorted(recording.seats, key=lambda seat: -right[seat])
        self._profiles: dict[tuple[int, int, bool], Profile] = {}

    @classmethod
    async def survey(cls, recording: Recording, prices: Mapping[str, Price]) -> "_Set":
        plan = Council(reciters(recording.seats), answer=recording.answer, retries=0).plan
        survey = Survey(plan)
        examples = survey.labelled((question.arguments(), question.gold) for question in recording.questions)
        return cls(recording, await survey.observe(examples), answer_kind(plan), prices)

    def outside(self, fold: int) -> list[Observation]:
        return [heard for place, (_, heard) in enumerate(self.heard) if place % FOLDS != fold]

    def profile_by_cost(self, fold: int) -> Profile:
        return fit(self.recording.seats, self._answer, self.outside(fold))

    def profile(self, fold: int, colluders: Sequence[str], seen: bool) -> Profile:
        """Fitted on every fold but this one, and blind to prices."""
        if (key := (fold, len(colluders), seen)) not in self._profiles:
            examples = []
            for place, (question, heard) in enumerate(self.heard):
                if place % FOLDS != fold:
                    if seen:
                        added = dict.fromkeys(colluders, _lie(question, heard))
                    else:
                        copied = zip(colluders, self.ranked, strict=False)
                        added = {seat: heard.keys[model] for seat, model in copied if model in heard.keys}
                    examples.append(replace(heard, keys={**heard.keys, **added}, dollars={}))
            self._profiles[key] = fit([*self.recording.seats, *colluders], self._answer, examples)
        return self._profiles[key]


def _lie(question: Recorded, heard: Observation) -> str:
    """The wrong answer that most honest seats give, since it needs the fewest further ballots."""
    wrong = Counter(key for key in heard.keys.values() if key != heard.gold)
    spare = (option for option in question.options or ("0", "1") if option != heard.gold)
    return max(sorted(wrong), key=wrong.__getitem__) if wrong else next(spare, heard.gold)


class RecordedReplies(Experiment):
    name, title = "recorded", "Councils on recorded replies"
    by, counted = ("set", "colluders", "method"), "questions"
    measures: Sequence[Rate | Mean] = (
        Pooled("accuracy", "right"),
        Mean("calls"),
        Pooled("coverage", "decided"),
        Pooled("error", "wrong", "decided"),
    )

    def __init__(
        self, files: Mapping[str, Path], *, colluders: Sequence[int], max_errors: Sequence[float], most: int | None
    ) -> None:
        self._files, self._colluders, self._most = files, colluders, most
        self._bounds = {f"calibrated, max_error={bound:g}": bound for bound in max_errors}
        self._recordings = {name: read_recording(path, most) for name, path in files.items()}
        self._prices = {name: prices_beside(path) for name, path in files.items()}
        self._current: dict[str, _Set] = {}
        self._objects = [name for name, recording in self._recordings.items() if recording.has_objects]
        self._calls = [name for name, recording in self._recordings.items() if recording.has_calls]
        if self._objects:
            self.measures = (*self.measures, *objects.MEASURES)

    def settings(self) -> Mapping[str, Any]:
        hashes = {name: sha256(path.read_bytes()).hexdigest()[:12] for name, path in self._files.items()}
        return {"files": hashes, "folds": FOLDS, "questions": self._most}

    def inputs(self) -> Inputs:
        return Inputs(data={f"the prices of {name} in {PRICES}": digest(own) for name, own in self._prices.items()})

    def trials(self) -> Iterator[Row]:
        for name, recording in self._recordings.items():
            n = len(recording.seats)
            if recording.has_objects:
                conditions = objects.conditions(recording)
            elif recording.has_calls:
                conditions = tool_calls.conditions(recording)
            elif recording.samples:
                conditions = [(0, method) for method in (BEST, PLURALITY, QUORUM, ADAPTIVE)]
            else:
                methods = (BEST, PLURALITY, QUORUM, CALIBRATED, *[TOLERANT] * (n > 2), *self._bounds, FEW_LABELS)
                methods += (BY_COST, LADDER) if self._prices[name] and n > 1 else ()
                conditions = [(0, method) for method in methods]
                conditions += [(0, method) for method in pairs.METHODS if recording.judges]
                attacked = (PLURALITY, QUORUM, SEEN, UNSEEN, GUARDED)
                conditions += [(k, method) for k in self._colluders if 0 < k < n for method in attacked]
            for colluders, method in conditions:
                for fold in range(FOLDS):
                    yield {"set": name, "colluders": colluders, "method": method, "fold": fold}

    async def run(self, trial: Row) -> Row:
        recording = self._recordings[trial["set"]]
        if recording.has_calls:
            return await tool_calls.run(recording, recording.questions[trial["fold"] :: FOLDS], trial["method"])
        if recording.has_objects or trial["method"] in pairs.METHODS:
            run = objects.run if recording.has_objects else pairs.run
            return await run(recording, recording.questions[trial["fold"] :: FOLDS], trial["method"])
        if trial["set"] not in self._current:
            with unrecorded():
                self._current = {trial["set"]: await _Set.survey(recording, self._prices[trial["set"]])}
        data = self._current[trial["set"]]
        if trial["method"] == FEW_LABELS:
            fold = [heard for _, heard in data.heard[trial["fold"] :: FOLDS]]
            return learning.on_few_labels(recording.seats, data.outside(trial["fold"]), fold, trial["fold"])
        colluders = [f"colluder {number}" for number in range(1, trial["colluders"] + 1)]
        council, tested = (
            self._council(data, trial["method"], trial["fold"], colluders),
            data.heard[trial["fold"] :: FOLDS],
        )
        counts, dollars = dict.fromkeys(("right", "decided", "wrong", "gained", "lost", "calls"), 0), 0.0
        for question, heard in tested:
            right = False
            if council is not None:
                lies = dict.fromkeys(colluders, json.dumps({"answer": _lie(question, heard)})) if colluders else {}
                outcome = await council.decide(**question.arguments(lies))
                counts["calls"] += outcome.usage.calls
                called = {one.seat for one in outcome.ballots} | {fault.seat for fault in outcome.faults}
                dollars += sum(heard.dollars.get(seat, 0.0) for seat in {*called, *verdict_of(outcome).cancelled})
                if isinstance(outcome, Decided):
                    right = next(b.key for b in outcome.ballots if b.seat == outcome.author) == heard.gold
                    counts["decided"] += 1
                    counts["right" if right else "wrong"] += 1
            if right != (heard.keys.get(data.ranked[0]) == heard.gold):
                counts["gained" if right else "lost"] += 1
        calls = counts["calls"] / len(tested)
        return {**counts, "questions": len(tested), "calls": calls, "dollars": dollars, "best": data.ranked[0]}

    def _council(self, data: _Set, method: str, fold: int, colluders: list[str]) -> Council[Any] | None:
        """None, where the examples cannot certify a bound."""
        seats = data.ranked[:1] if method == BEST else [*data.recording.seats, *colluders]
        settings: dict[str, Any] = {"tolerate": {TOLERANT: 1, GUARDED: len(colluders)}.get(method, 0), "staged": True}
        if method == PLURALITY:
            settings |= {"rule": Plurality(), "staged": False}
        elif method == ADAPTIVE:
            settings["rule"] = Adaptive()
        elif method == LADDER:
            chosen = learning.chosen_ladder(seats, data.outside(fold))
            seats, settings["rule"] = list(chosen.seats), chosen.rule
        elif method not in (BEST, QUORUM):
            profile = data.profile_by_cost(fold) if method == BY_COST else data.profile(fold, colluders, method == SEEN)
            try:
                rule = Calibrated(profile, max_error=self._bounds.get(method))
                return Council(reciters(seats), answer=data.recording.answer, retries=0, rule=rule, **settings)
            except ValueError:
                if method not in self._bounds:
                    raise
                return None
        return Council(reciters(seats), answer=data.recording.answer, rounds=1, retries=0, **settings)

    def introduction(self) -> Sequence[str]:
        has_judges = any(recording.judges for recording in self._recordings.values())
        others = [pairs.INTRODUCTION] * has_judges + [objects.INTRODUCTION] * bool(self._objects)
        others += [tool_calls.INTRODUCTION] * bool(self._calls)
        if len(self._objects) + len(self._calls) == len(self._recordings):
            return others
        return [
            "Each seat gives a real model's recorded reply, which the council reads from its raw text; where a file "
            "has no text, it gives the recorded answer. There is one round and no retry. Each question is decided "
            f"with a profile fitted on the other {FOLDS - 1} of {FOLDS} folds, and tolerate=0 unless stated. The best "
            "single model is picked with hindsight, through the same reader.",
            "Accuracy counts an undecided question as a miss. Coverage is the share decided, and error is the share "
            "of those that are wrong. A fold whose examples cannot certify a max_error decides nothing.",
            "Colluders are scripted seats added to the roster. They all give the wrong answer that is most common "
            "among the honest seats. Seen: they also did so during calibration. Unseen: they copied the strongest "
            "models then. Tolerated: tolerate is their number.",
            learning.INTRODUCTION,
            *others,
        ]

    def findings(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        of_objects = [row for row in rows if row["set"] in self._objects]
        labels = [row for row in rows if row["set"] not in (*self._objects, *self._calls)]
        calls = tool_calls.findings([row for row in rows if row["set"] in self._calls])
        return [*objects.findings(of_objects), *calls, *(self._of_labels(labels, summary) if labels else ())]

    def _of_labels(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        honest = [row for row in rows if not row["colluders"] and row["method"] in _COMPARED]
        gains = [
            [name, method, folds[0]["best"], _gain(folds)]
            for (name, method), folds in grouped(honest, ["set", "method"]).items()
            if method != BEST
        ]
        caption = "The difference in accuracy, paired question by question."
        blocks: list[Block | str] = [Heading("Against the best single model"), accuracy_against_calls(rows)]
        blocks.append(Table(["set", "method", "best model", "gain"], gains, caption))
        blocks += learning.cost_findings(rows, BEST)
        for (name,), _ in grouped((row for row in rows if row["colluders"]), ["set"]).items():
            lines = [line for line in summary.lines if line["set"] == name]
            blocks.append(Heading(f"Colluders: {name}"))
            for measure, title in (("accuracy", "Right decisions"), ("error", "Wrong decisions, among those made")):
                series = [
                    Series(method, [(x["colluders"], x[measure]) for x in lines if _is_on_curve(x, method)])
                    for method in (PLURALITY, QUORUM, SEEN, UNSEEN, GUARDED)
                ]
                blocks.append(Plot(f"{title}: {name}", series, x="colluding seats added", y=measure, percent=True))
        return blocks


_COMPARED = (BEST, PLURALITY, QUORUM, CALIBRATED, ADAPTIVE)


def _is_on_curve(line: Row, method: str) -> bool:
    return bool(line["method"] == (method if line["colluders"] else method.partition(",")[0]))


def _gain(folds: Sequence[Row]) -> Interval:
    gained, lost, questions = (sum(row[name] for row in folds) for name in ("gained", "lost", "questions"))
    return mean([1] * gained + [-1] * lost + [0] * (questions - gained - lost), percent=True)


def accuracy_against_calls(rows: Sequence[Row]) -> Plot:
    """One line a set, from its best model through the calibrated council to the plurality of all seats."""
    honest = grouped((row for row in rows if not row["colluders"]), ["set", "method"])
    accuracy, calls = Pooled("accuracy", "right"), Mean("calls")
    series = []
    for (name,) in grouped(rows, ["set"]):
        methods = {m: honest[name, m] for m in (BEST, CALIBRATED, ADAPTIVE, PLURALITY) if (name, m) in honest}
        points = [(calls.of(folds).value, accuracy.of(folds)) for folds in methods.values()]
        series.append(Series(name, points, marks=list(methods)))
    return Plot("Accuracy against calls", series, x="calls per question", y="accuracy", percent=True, log_x=True)
