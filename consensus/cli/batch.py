"""`consensus batch`."""

import itertools
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated

import typer

from consensus.adapters.files.writers import MAX_WORKBOOK_ROWS
from consensus.cli.batch_columns import AddedColumns
from consensus.cli.batch_output import Sheet, columns_of, default_output, files_to_write, is_workbook
from consensus.cli.batch_run import Run
from consensus.cli.batch_stored import EarlierRuns, OnChange
from consensus.cli.batch_watch import Progress
from consensus.cli.flags import Concurrency, CouncilFlags, comma_list, flag
from consensus.cli.interrupts import INTERRUPTED
from consensus.cli.table_flags import TableFlags, usable
from consensus.cli.terminal import UNDECIDED, warn
from consensus.driver.plan import Plan
from consensus.explain import count
from consensus.journal.additions import labels_in
from consensus.paths import real_path, user_path
from consensus.tasks import run_sync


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
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Decide stored rows anew: those from before a change, or else all.")
    ] = False,
    keep_stored: Annotated[
        bool, typer.Option("--keep-stored", help="Go on with the stored answers, though settings have changed.")
    ] = False,
    *,
    flags: BatchFlags,
) -> None:
    if fresh and keep_stored:
        raise ValueError("--fresh decides anew, and --keep-stored does not. Give only one.")
    config, source = flags.parsed(), user_path(file)
    out = out or default_output(source)
    journal = config.settings().get("journal") or f"{out}.db"
    ours = [real_path(name) for name in (out, review, journal, flags.config, config.schema_file) if name]
    table = flags.table(file, candidates=comma_list(flags.candidates or ""), ours=ours)
    paths = files_to_write(table.path, flags.config, {"--out": out, "--review": review, "--journal": journal})
    rows = usable(table, lambda row: row)  # Bad rows are reported before any spend.
    first = next(rows)  # With no good row, no journal is made.
    plan = flags.plan(journal)
    assert plan.journal is not None
    on_change: OnChange = "fresh" if fresh else "keep" if keep_stored else "stop"
    earlier, total = EarlierRuns(plan, plan.journal, paths["--out"].name, on_change), 0
    for row in itertools.chain([first], rows):
        earlier.look_at(row)
        total += 1
    earlier.check(journal)
    has_workbook = any(map(is_workbook, paths.values()))
    if has_workbook and total > MAX_WORKBOOK_ROWS:
        raise ValueError(f"A workbook holds at most {MAX_WORKBOOK_ROWS:,} rows. Name a .csv or .parquet file.")
    per_field = flags.field_columns or (None if flags.field_columns is None and has_workbook else False)
    labelled = set(labels_in(plan.journal, lapsed=True))
    added = AddedColumns(plan, per_field=per_field, per_seat=flags.seat_columns, has_labels=bool(labelled))
    progress = Progress(total)
    with ExitStack() as stack:
        columns = columns_of(table)
        sheets = [Sheet(stack, paths["--out"], table, columns, added.names, added.lists)]
        if "--review" in paths:
            names = [*added.names, "tally"]
            sheets.append(Sheet(stack, paths["--review"], table, columns, names, added.lists, is_for_review=True))
        run = Run(plan, table, sheets, added, progress, earlier, labelled, concurrency, retry_undecided)
        earlier.begin(is_retry=retry_undecided)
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
    earlier.end(is_complete=run.is_complete)
    if config.settings().get("journal") is None and (unused := len(labelled) - run.by_people):  # Another journal may serve other tables.
        warn(f"{journal} keeps {count(unused, 'label')} for questions that have since changed or gone.")
    if progress.decided + run.settled < run.rows:
        raise typer.Exit(UNDECIDED)
