"""Runs an experiment's trials, and writes what they show."""

import asyncio
import csv
import inspect
import io
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from consensus.adapters.files.values import inert
from consensus.driver.drift_watch import unwatched
from consensus.experiments.inputs import Inputs
from consensus.experiments.journalling import open_journal, recorded
from consensus.experiments.store import PLOTS, REPORT, RUNS, SUMMARY, Store, plain
from consensus.experiments.summary import Mean, Rate, Row, Summary, grouped
from consensus.output import write_file
from consensus.paths import PathName, user_path
from consensus.report import Block, Facts, Heading, Page, Transcript
from consensus.tasks import run_sync

__all__ = ["REPORT", "Experiment", "Inputs", "Mean", "Rate", "Results", "Row", "Summary", "conduct", "grouped"]

MAX_TRIALS = 1_000_000
MAX_TRANSCRIPTS = 60


class Experiment(ABC):
    """Independent trials, each of which gives one row."""

    name: str
    title: str
    by: Sequence[str]  # The fields that name a line of the summary.
    measures: Sequence[Rate | Mean]
    counted: str | None = None  # The field that `n` adds up, where a row stands for many observations.
    concurrency = 1  # Trials in flight, if `run` is async.

    @abstractmethod
    def settings(self) -> Mapping[str, Any]:
        """Whatever changes a trial's result, as JSON data with no secret. A run resumes only if all of it matches."""

    @abstractmethod
    def trials(self) -> Iterable[Row]:
        """The fields that name each trial, the same for all. Put repeats outermost, so a cut run is balanced."""

    @abstractmethod
    def run(self, trial: Row) -> Row | Awaitable[Row]:
        """The rest of the trial's row. Text under "transcript" may be sampled for the report."""

    def inputs(self) -> Inputs:
        """The council's fingerprint, and hashes of data that the settings do not cover. These must match too."""
        return Inputs()

    def introduction(self) -> Sequence[str]:
        """Paragraphs that say what was run, and on which seats."""
        return ()

    def findings(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        """Plots and further tables. `rows` is never empty, but an interrupted run has only some."""
        return ()


@dataclass(frozen=True)
class Results:
    rows: Sequence[Row]  # In the order of the trials.
    summary: Summary
    planned: int

    @property
    def complete(self) -> bool:
        return len(self.rows) == self.planned


def conduct(
    experiment: Experiment,
    out: PathName,
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    journal: PathName | None = None,
    made_from: Collection[PathName] = (),
) -> Results:
    """Run the trials that `out` does not hold yet. After Ctrl-C, the results are those of the finished ones.

    `journal` keeps each new trial's decisions, with every prompt and raw reply. Its row names them in "journal_id".
    The run's files are no more readable than those in `made_from`.
    """
    trials = [plain(trial) for trial in islice(experiment.trials(), MAX_TRIALS + 1)]
    if not 0 < len(trials) <= MAX_TRIALS:
        how_many = "over a million" if trials else "no"
        raise ValueError(f"These settings give {how_many} trials. Change them.")
    folder = user_path(out)
    names = list(trials[0])

    def key(row: Row) -> str:
        return json.dumps([row.get(name) for name in names])

    with Store(folder, experiment.name, experiment.settings(), experiment.inputs(), made_from) as store:
        run = experiment.run if journal is None else recorded(experiment.run, open_journal(journal), folder)
        stored = {key(row) for row in store.rows}
        waiting = [trial for trial in trials if key(trial) not in stored]
        done = len(trials) - len(waiting)

        def finish(trial: Row, result: Row) -> None:
            nonlocal done
            store.add({**trial, **result, **trial})  # The trial's fields come first, and no result changes them.
            done += 1
            progress(done, len(trials))

        progress(done, len(trials))
        try:
            with unwatched():  # Trials change their seats and questions on purpose.
                _run_all(run, experiment.concurrency, waiting, finish)
        except KeyboardInterrupt:
            if not store.rows:
                raise
        found = {key(row): row for row in list(store.rows)}
        rows = [found[name] for name in map(key, trials) if name in found]
        results = Results(rows, Summary(rows, experiment.by, experiment.measures, experiment.counted), len(trials))
        write_file(folder / SUMMARY, _as_csv(results.summary), store.sources)
        _page(experiment, results, names).save(folder / REPORT, plots=folder / PLOTS, made_from=store.sources)
    return results


def _run_all(
    run: Callable[[Row], Any], concurrency: int, trials: Sequence[Row], finish: Callable[[Row, Row], None]
) -> None:
    waiting = iter(trials)
    if not inspect.iscoroutinefunction(run):
        for trial in waiting:
            finish(trial, run(trial))
        return

    async def work() -> None:
        for trial in waiting:
            finish(trial, await run(trial))
            await asyncio.sleep(0)  # A trial that never waits could not be interrupted otherwise.

    async def work_together() -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(concurrency):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    run_sync(work_together())


def _as_csv(summary: Summary) -> bytes:
    table = io.StringIO()
    writer = csv.writer(table)
    headings = [field + end for field in summary.fields for end in ("", "_low", "_high")]
    writer.writerow([*summary.by, "n", *headings])
    for line in summary.lines:
        cells = [inert(line[name]) for name in summary.by]
        cells.append(line["n"])
        for field in summary.fields:
            estimate = line[field]
            cells += map(_figure, (estimate.value, estimate.low, estimate.high))
        writer.writerow(cells)
    text = table.getvalue()
    # Excel needs a byte-order mark to read accents. A script takes it for a part of the first heading.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "replace")


def _figure(number: float) -> str:
    return "" if math.isnan(number) else f"{number:.6g}"


def _page(experiment: Experiment, results: Results, names: Sequence[str]) -> Page:
    rows = results.rows
    blocks: list[Block | str] = [*experiment.introduction()]
    if not results.complete:
        blocks.append(f"Interrupted: this page covers {len(rows):,} of {results.planned:,} trials.")
    blocks += [Heading("Summary"), results.summary.table(), *experiment.findings(rows, results.summary)]
    blocks += [Heading("Settings"), Facts(plain(experiment.settings()))]
    blocks += _sample_transcripts(rows, experiment.by, names)
    return Page(experiment.title, blocks)


def _sample_transcripts(rows: Sequence[Row], by: Sequence[str], names: Sequence[str]) -> list[Block | str]:
    """One for each line of the summary, or for evenly spaced lines if there are many."""
    told = [row for row in rows if row.get("transcript")]
    if not told:
        return []
    groups = list(grouped(told, by).values())
    stride = math.ceil(len(groups) / MAX_TRANSCRIPTS)
    shown = [group[0] for group in groups[::stride]]
    blocks: list[Block | str] = [Heading("Sample transcripts")]
    if len(shown) < len(told):
        blocks.append(f"This page shows {len(shown)} of the {len(told):,} transcripts in {RUNS}.")
    for row in shown:
        title = ", ".join(f"{name} {row[name]}" for name in names)
        blocks.append(Transcript(title, row["transcript"]))
    return blocks
