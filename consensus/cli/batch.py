"""`consensus batch`."""

import dataclasses
import json
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, aclosing, closing
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from consensus.adapters.files.tables import QuestionTable, Row
from consensus.answers.kinds import Choice
from consensus.cli.batch_output import Sheet, columns_of, files_to_write
from consensus.cli.batch_watch import Outages, Progress
from consensus.cli.flags import Concurrency, CouncilFlags
from consensus.cli.table_flags import MAX_COMPLAINTS, TableFlags, usable
from consensus.cli.terminal import INTERRUPTED, UNDECIDED, say, warn
from consensus.council.batch import Batch, BatchItem, Item
from consensus.council.plan import Plan, for_many
from consensus.driver.tasks import run_sync
from consensus.errors import Forgotten, JournalError
from consensus.explain import printable
from consensus.journal import claims
from consensus.machine.verdict import Verdict, Winner
from consensus.outcome import Outcome, verdict_of

ADDED = ("value", "support", "reason", "faults", "cost")


@dataclass(kw_only=True)
class BatchFlags(CouncilFlags, TableFlags):
    pass


def batch(
    file: Annotated[str, typer.Argument(help="A CSV, TSV or JSON Lines file, with one question a row.")],
    out: Annotated[
        str | None, typer.Option(help="The rows with their outcomes (NAME.results.csv).", metavar="FILE")
    ] = None,
    review: Annotated[str | None, typer.Option(help="The rows that need a person.", metavar="FILE")] = None,
    concurrency: Concurrency = 8,
    retry_undecided: Annotated[
        bool, typer.Option("--retry-undecided", help="Ask again where an outage or a limit left a row undecided.")
    ] = False,
    *,
    flags: BatchFlags,
) -> None:
    """Decide every row of a file, under one budget. The same command goes on where it stopped.

    Exits with 0 if every row is decided, and 3 if not.
    """
    table = flags.table(file)
    out = out or str(table.path.with_suffix(f".results{table.path.suffix}"))
    journal = flags.parsed().journal or f"{out}.db"
    paths = files_to_write(table.path, flags.config, {"--out": out, "--review": review, "--journal": journal})
    progress = Progress(sum(1 for _ in usable(table, lambda row: row)))  # Bad rows are reported before any spend.
    plan = flags.council(journal=journal, **({"answer": Choice()} if flags.options_column else {})).plan
    claim = paths["--journal"], f"\0batch {paths['--out']}"
    if not claims.try_claim(*claim):
        raise ValueError(f"Another batch is writing {out}. Wait for it, or stop it.")
    with ExitStack() as stack:
        stack.callback(claims.release, *claim)
        columns = columns_of(table)
        sheets = [
            stack.enter_context(closing(Sheet(paths[flag], table, columns, added)))
            for flag, added in (("--out", ADDED), ("--review", (*ADDED, "tally")))
            if flag in paths
        ]
        run = _Run(plan, table, sheets, progress, concurrency, retry_undecided)
        if progress.live.console.is_terminal:
            stack.enter_context(progress.live)
        try:
            run_sync(run.through())
        except KeyboardInterrupt:
            warn(f"Interrupted. {journal} holds every reply so far, and the same command goes on from there.")
            raise typer.Exit(INTERRUPTED) from None
        for sheet in sheets:
            sheet.finish()
    run.report(f"{out} and {review}" if review else out, journal)
    if progress.decided < run.rows:
        raise typer.Exit(UNDECIDED)


def _was_hindered(verdict: Verdict) -> bool:
    """Asking again where the seats just disagreed would only fish for a lucky vote."""
    if isinstance(verdict.result, Winner):
        return False
    voted = {(ballot.call.seat, ballot.call.round) for ballot in verdict.ballots}
    silenced = any((fault.seat, fault.round) not in voted for fault in verdict.faults)
    return silenced or verdict.result in ("too_few_ballots", "budget", "deadline")


class _Run:
    """One pass over the file. Every row reaches the output, the bad and the unasked ones too."""

    def __init__(
        self, plan: Plan, table: QuestionTable, sheets: list[Sheet], progress: Progress, concurrency: int, retry: bool
    ) -> None:
        self._table, self._sheets, self._progress, self._journal = table, sheets, progress, plan.journal
        self._batch = Batch(
            dataclasses.replace(for_many(plan), budget=None),
            concurrency=concurrency,
            budget=plan.budget,
            retry=lambda verdict: retry and _was_hindered(verdict),
            on_finish=self._hear,
        )
        self._outages, self._health = Outages(plan.settings), plan.health
        self._outage: str | None = None
        self._read: deque[Row] = deque()
        self.rows = self._bad = self._refused = self._unasked = self._hindered = 0

    async def through(self) -> None:
        async with aclosing(self._batch.run_all(self._items())) as finished:
            async for work in finished:
                self._write_bad_rows()
                if isinstance(work.result, Exception):
                    self._refuse(work.result)
                elif work.unasked:
                    self._unasked += 1
                    self._write(self._read.popleft(), {"reason": "not_asked"}, review=False)
                elif work.result is not None:
                    verdict = verdict_of(work.result)
                    self._hindered += verdict.result != "budget" and _was_hindered(verdict)
                    self._write(self._read.popleft(), _fields(work.result), review=not work.result.decided)
        self._write_bad_rows()

    def _items(self) -> Iterator[Item]:
        for row in self._table:
            self._read.append(row)
            if row.problem is None:
                yield {"question": row.question, "id": row.id, "options": row.options}

    def _hear(self, work: BatchItem) -> None:
        if work.result is None or isinstance(work.result, Exception):
            return
        self._progress.add(work.result, stored=work.stored)
        if not work.stored and not self._batch.stopped and (outage := self._outages.hear(work.result)):
            self._outage, self._batch.stopped = outage, True

    def _refuse(self, error: Exception) -> None:
        """Make a bad row of an error that is the next row's own, and raise any other."""
        if not self._read:
            raise error
        row = self._read.popleft()
        stored = self._journal and isinstance(error, JournalError) and self._journal.latest(row.id)
        if stored and stored.setup["question"] != row.question:
            row = dataclasses.replace(row, problem="its id is in the journal with another question. Give it a new id.")
        elif isinstance(error, ValueError | Forgotten):
            row = dataclasses.replace(row, problem=str(error))
        else:
            raise error
        self._refused += 1
        if self._refused <= MAX_COMPLAINTS:
            warn(self._table.complaint(row))
        self._read.appendleft(row)

    def _write_bad_rows(self) -> None:
        while self._read and self._read[0].problem is not None:
            row = self._read.popleft()
            self._bad += 1
            self._write(row, {"reason": "bad_row", "faults": f"line {row.line}: {row.problem}"}, review=True)

    def _write(self, row: Row, fields: dict[str, Any], *, review: bool) -> None:
        self.rows += 1
        for sheet in self._sheets[: 2 if review else 1]:
            sheet.write(row, fields)

    def report(self, written: str, journal: str) -> None:
        progress = self._progress
        counts = {"undecided": progress.undecided, "not asked": self._unasked, "bad": self._bad}
        others = "".join(f", {number:,} {name}" for name, number in counts.items() if number)
        stored = f" {progress.stored:,} came from {journal}." if progress.stored else ""
        summary = f"{progress.decided:,} of {self.rows:,} rows decided{others}.{stored} Used {progress.spend()}."
        say(printable(f"{summary} Wrote {written}.", 2000))
        if self._outage:
            warn(f"Stopped early: {self._outage}\nMend that, and run the same command with --retry-undecided.")
            return
        self._outages.warn_of_the_rest(self._health.report())
        if self._batch.stopped:
            warn("Stopped: the budget cannot pay for another row. Each run of the command may spend as much again.")
        if self._hindered:
            warn(f"Faults or time limits left {self._hindered:,} undecided. Add --retry-undecided to ask them again.")


def _fields(outcome: Outcome[Any]) -> dict[str, Any]:
    result = verdict_of(outcome).result
    fields: dict[str, Any] = {
        "faults": "; ".join(dict.fromkeys(f"{fault.seat or fault.phase}: {fault.kind}" for fault in outcome.faults)),
        "cost": outcome.usage.dollars,
    }
    if isinstance(result, Winner):
        return fields | {"value": json.loads(result.value), "support": result.support}
    return fields | {"reason": result, "tally": "; ".join(f"{key} ×{n}" for key, n in outcome.tally.items())}
