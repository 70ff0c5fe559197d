"""Rules compared on the recorded replies of real models, under cross-validation."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from consensus.driver.recording import unrecorded
from consensus.experiments.harness import Experiment, Inputs, Mean, Rate, Row, Summary
from consensus.experiments.recorded import (
    learning,
    object_findings,
    objects,
    pairs,
    probabilities,
    rates,
    sourced,
    tool_calls,
    verdicts,
    votes,
)
from consensus.experiments.recorded.pages import pages_for
from consensus.experiments.recorded.recordings import (
    PRICES,
    prices_beside,
    read_recording,
)
from consensus.experiments.recorded.surveyed import FOLDS, Surveyed
from consensus.experiments.summary import Pooled
from consensus.fingerprint import digest
from consensus.learning.rates.correction import BothShares
from consensus.report import Block, Interval


class _WhereCounted(Pooled):
    """A guard's rows count other things, and must not read as 0%."""

    def of(self, rows: Sequence[Row]) -> Interval:
        return super().of([row for row in rows if self.hits in row])


class RecordedReplies(Experiment):
    name = "recorded"
    title = "Councils on recorded replies"
    by = ("set", "colluders", "method")
    counted = "questions"
    measures: Sequence[Rate | Mean] = (
        _WhereCounted("accuracy", "right"),
        Mean("calls"),
        _WhereCounted("coverage", "decided"),
        Pooled("error", "wrong", "decided"),
    )

    def __init__(
        self,
        files: Mapping[str, Path],
        *,
        colluders: Sequence[int],
        max_errors: Sequence[float],
        most: int | None,
        pages: Path | None = None,
    ) -> None:
        self._files = files
        self._colluders = colluders
        self._most = most
        self._bounds = {f"calibrated, max_error={bound:g}": bound for bound in max_errors}
        judged = {name: path for name, path in files.items() if verdicts.holds_verdicts(path)}
        self._verdicts = {name: verdicts.read_verdicts(path, most) for name, path in judged.items()}
        self._recordings = {name: read_recording(path, most) for name, path in files.items() if name not in judged}
        self._prices = {name: prices_beside(path) for name, path in files.items()}
        self._current: dict[str, Surveyed] = {}  # Only the latest set is kept.
        self._current_pairs: dict[str, pairs.SurveyedPairs] = {}
        self._objects = [name for name, recording in self._recordings.items() if recording.has_objects]
        self._calls = [name for name, recording in self._recordings.items() if recording.has_calls]
        self.pages = pages_for({name: self._recordings[name] for name in self._objects}, files, pages)
        if self._objects:
            self.measures = (*self.measures, *objects.MEASURES)
        if not self._recordings:
            self.measures = (Mean("calls"),)
        if self._verdicts:
            self.measures = (*self.measures, *verdicts.MEASURES)

    def settings(self) -> Mapping[str, Any]:
        hashes = {name: sha256(path.read_bytes()).hexdigest()[:12] for name, path in self._files.items()}
        return {"files": hashes, "folds": FOLDS, "questions": self._most}

    def inputs(self) -> Inputs:
        prices = {f"the prices of {name} in {PRICES}": digest(own) for name, own in self._prices.items()}
        # Having none is stated too. A run without pages would otherwise erase the hash that earlier rows rest on.
        pages = {f"the pages of {name}": digest(own.texts) for name, own in self.pages.items()}
        return Inputs(data=prices | pages)

    def trials(self) -> Iterator[Row]:
        for name in self._files:
            for colluders, method in self._conditions(name):
                for fold in range(FOLDS):
                    yield {"set": name, "colluders": colluders, "method": method, "fold": fold}

    def _conditions(self, name: str) -> list[tuple[int, str]]:
        """Each is a number of colluders, and a method."""
        if name in self._verdicts:
            return [(0, method) for method in (*self._verdicts[name].methods(), rates.METHOD)]
        recording = self._recordings[name]
        if recording.has_objects:
            with_pages = sourced.conditions(recording) if self.pages[name].texts else []
            return objects.conditions(recording) + with_pages
        if recording.has_calls:
            return tool_calls.conditions(recording)
        return votes.conditions(recording, self._bounds, self._colluders, has_prices=bool(self._prices[name]))

    async def run(self, trial: Row) -> Row:
        method = trial["method"]
        if method == rates.METHOD:
            return rates.run(await self._shares(trial["set"]), trial["fold"])
        if judged := self._verdicts.get(trial["set"]):
            return await verdicts.run(judged.panels(method), judged.actions[trial["fold"] :: FOLDS])
        recording = self._recordings[trial["set"]]
        questions = recording.questions[trial["fold"] :: FOLDS]
        if recording.has_calls:
            return await tool_calls.run(recording, questions, method)
        if recording.has_objects and sourced.uses_pages(method):
            return await sourced.run(recording, questions, method, self.pages[trial["set"]].texts)
        if recording.has_objects:
            return await objects.run(recording, questions, method)
        if method in pairs.METHODS:
            return await (await self._surveyed_pairs(trial["set"])).run(method, trial["fold"], FOLDS)
        data = await self._surveyed(trial["set"])
        return await votes.run(data, method, trial["fold"], trial["colluders"], self._bounds.get(method))

    async def _surveyed(self, name: str) -> Surveyed:
        if name not in self._current:
            with unrecorded():
                self._current = {name: await Surveyed.survey(self._recordings[name], self._prices[name])}
        return self._current[name]

    async def _surveyed_pairs(self, name: str) -> pairs.SurveyedPairs:
        if name not in self._current_pairs:
            with unrecorded():
                self._current_pairs = {name: await pairs.SurveyedPairs.survey(self._recordings[name])}
        return self._current_pairs[name]

    async def _shares(self, name: str) -> dict[str, list[BothShares]]:
        if judged := self._verdicts.get(name):
            return verdicts.shares(judged.actions)
        with unrecorded():
            return await (await self._surveyed_pairs(name)).shares()

    def introduction(self) -> Sequence[str]:
        paragraphs = []
        if len(self._objects) + len(self._calls) < len(self._recordings):
            paragraphs += [*votes.INTRODUCTION, learning.INTRODUCTION]
        has_judges = any(recording.judges for recording in self._recordings.values())
        if has_judges:
            paragraphs.append(pairs.INTRODUCTION)
        if self._objects:
            paragraphs.append(objects.INTRODUCTION)
        if any(own.texts for own in self.pages.values()):
            paragraphs += sourced.INTRODUCTION
        if self._calls:
            paragraphs.append(tool_calls.INTRODUCTION)
        if self._verdicts:
            paragraphs.append(verdicts.INTRODUCTION)
        if has_judges or self._verdicts:
            paragraphs.append(rates.INTRODUCTION)
        return paragraphs

    def findings(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        of_judging = [*pairs.findings(rows), *rates.findings(rows), *probabilities.findings(rows)]
        rows = [row for row in rows if row["method"] != rates.METHOD]
        of_objects = [row for row in rows if row["set"] in self._objects]
        of_calls = [row for row in rows if row["set"] in self._calls]
        of_verdicts = [row for row in rows if row["set"] in self._verdicts]
        of_votes = [row for row in rows if row["set"] not in (*self._objects, *self._calls, *self._verdicts)]
        return [
            *object_findings.findings(of_objects),
            *tool_calls.findings(of_calls),
            *verdicts.findings(of_verdicts),
            *votes.findings(of_votes, summary),
            *of_judging,
        ]
