"""`consensus batch`."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, aclosing, closing
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from consensus.adapters.files.grid import folded
from consensus.adapters.files.tables import QuestionTable, Row
from consensus.adapters.files.writers import MAX_WORKBOOK_ROWS
from consensus.cli.batch_columns import AddedColumns
from consensus.cli.batch_output import Sheet, columns_of, default_output, files_to_write, is_workbook, keep_if_filled_in
from consensus.cli.batch_watch import Outages, Progress
from consensus.cli.flags import Concurrency, CouncilFlags, comma_list, flag
from consensus.cli.table_flags import MAX_COMPLAINTS, TableFlags, usable
from consensus.cli.terminal import INTERRUPTED, UNDECIDED, say, warn
from consensus.council.batch import Batch, BatchItem, Item
from consensus.council.plan import Plan, for_many
from consensus.council.question import for_the_record
from consensus.driver.tasks import run_sync
from consensus.errors import Forgotten, JournalError
from consensus.explain import printable
from consensus.journal import claims
from consensus.journal.additions import labels_in
from consensus.machine.verdict import Verdict, Winner
from consensus.outcome import verdict_of
from consensus.paths import real_path, user_path


@dataclass(kw_only=True)
class BatchFlags(CouncilFlags, TableFlags):
    candidates: Annotated[str | None, flag("File", "For --rank, the columns of the texts.", metavar="A,B,...")] = None
    field_columns: Annotated[
        bool | None,
        flag(
            "Output", "A column for each field (in a workbook, under --fields).", "--field-columns/--no-field-columns"
        ),
    ] = None
    seat_columns: Annotated[bool, flag("Output", "A column for each seat's answer.", "--seat-columns")] = False

    def plan(self, journal: str) -> Plan:
        config = self.parsed()
        if self.candidates is not None and (self.options_column or config.options or not config.rank):
            raise ValueError("--candidates names the columns to rank. Give it with --rank, and with no other options.")
        if self.candidates or self.options_column:
            return self.council(journal=journal, answer=config.choice()).plan
        if (plan := self.council(journal=journal).plan).reader is None:
            raise ValueError("Say what to rank: --candidates COLUMN,COLUMN, --options-column NAME or --options a,b,c.")
        return plan


def batch(
    file: Annotated[str, typer.Argument(help="A table (CSV, TSV, JSON, .xlsx, Parquet), or a folder of documents.")],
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
    """Decide every row of a table, or every document in a folder, under one budget.

    The same command goes on where it stopped.

    A row that has a label in the journal gets that person's answer.

    Exits with 0 if every row has an answer, and 3 if not.
    """
    config, source = flags.parsed(), user_path(file)
    out = out or default_output(source)
    journal = config.journal or f"{out}.db"
    ours = [real_path(name) for name in (out, review, journal, flags.config, config.schema_file) if name]
    table = flags.table(file, candidates=comma_list(flags.candidates or ""), ours=ours)
    paths = files_to_write(table.path, flags.config, {"--out": out, "--review": review, "--journal": journal})
    progress = Progress(sum(1 for _ in usable(table, lambda row: row)))  # Bad rows are reported before any spend.
    plan = flags.plan(journal)
    has_workbook = any(map(is_workbook, paths.values()))
    if has_workbook and progress.total > MAX_WORKBOOK_ROWS:
        raise ValueError(f"A workbook holds at most {MAX_WORKBOOK_ROWS:,} rows. Name a .csv or .parquet file.")
    per_field = flags.field_columns or (None if flags.field_columns is None and has_workbook else False)
    labels = labels_in(plan.journal) if plan.journal else {}
    added = AddedColumns(plan, per_field=per_field, per_seat=flags.seat_columns, labels=labels)
    claim = paths["--journal"], f"\0batch {paths['--out']}"
    if not claims.try_claim(*claim):
        raise ValueError(f"Another batch is writing {out}. Wait for it, or stop it.")
    with ExitStack() as stack:
        stack.callback(claims.release, *claim)
        columns = columns_of(table)
        sheets = [stack.enter_context(closing(Sheet(paths["--out"], table, columns, added.names, added.lists)))]
        if "--review" in paths:
            names, has_ids = [*added.names, "tally"], folded(flags.id_column or "") == "id"
            sheet = Sheet(paths["--review"], table, columns, names, added.lists, adds_ids=not has_ids)
            sheets.append(stack.enter_context(closing(sheet)))
        run = _Run(plan, table, sheets, added, progress, concurrency, retry_undecided)
        if progress.live.console.is_terminal:
            stack.enter_context(progress.live)
        try:
            run_sync(run.through())
        except KeyboardInterrupt:
            warn(f"Interrupted. {journal} holds every reply so far, and the same command goes on from there.")
            raise typer.Exit(INTERRUPTED) from None
        if "--review" in paths and plan.journal:
            keep_if_filled_in(paths["--review"], table, columns, plan.journal)
        for sheet in sheets:
            sheet.finish()
    run.report(f"{out} and {review}" if review else out, journal)
    if progress.decided + run.settled < run.rows:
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
        self,
        plan: Plan,
        table: QuestionTable,
        sheets: list[Sheet],
        added: AddedColumns,
        progress: Progress,
        concurrency: int,
        retry: bool,
    ) -> None:
        self._table, self._sheets, self._progress, self._journal = table, sheets, progress, plan.journal
        self._added = added
        self._batch = Batch(
            dataclasses.replace(for_many(plan), budget=None),
            concurrency=concurrency,
            budget=plan.budget,
            retry=lambda verdict: retry and _was_hindered(verdict),
            on_finish=self._hear,
            settled=added.labels,
        )
        self._outages, self._health = Outages(plan.settings), plan.health
        self._outage: str | None = None
        self._read: deque[Row] = deque()
        self.rows = self._bad = self._refused = self._unasked = self._hindered = 0
        self.settled = self._by_people = 0  # Of the rows that people have answered: the undecided ones, and all.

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
                    verdict, is_labelled = verdict_of(work.result), work.result.id in self._added.labels
                    is_open = not (work.result.decided or is_labelled)
                    self._by_people += is_labelled
                    self.settled += is_labelled and not work.result.decided
                    self._hindered += is_open and verdict.result != "budget" and _was_hindered(verdict)
                    cells, list_rows = self._added.cells(work.result), list(self._added.list_rows(work.result))
                    self._write(self._read.popleft(), cells, list_rows, review=is_open)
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
        if stored and stored.setup["question"] != for_the_record(row.question):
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
            self._write(
                row, {"reason": "bad_row", "faults": f"{self._table.unit} {row.line}: {row.problem}"}, review=True
            )

    def _write(self, row: Row, cells: dict[str, Any], list_rows: Sequence[Any] = (), *, review: bool) -> None:
        self.rows += 1
        for sheet in self._sheets[: 2 if review else 1]:
            sheet.write(row, cells, list_rows)

    def report(self, written: str, journal: str) -> None:
        progress = self._progress
        counts = {"settled by a person": self.settled, "undecided": progress.undecided - self.settled}
        counts |= {"not asked": self._unasked, "bad": self._bad}
        others = "".join(f", {number:,} {name}" for name, number in counts.items() if number)
        stored = f" {progress.stored:,} came from {journal}." if progress.stored else ""
        if checked := self._by_people - self.settled:
            stored += f" A person's answer stands in for {checked:,} of the decided."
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
