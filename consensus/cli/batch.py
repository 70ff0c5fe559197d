"""`consensus batch`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from consensus.adapters.files.tables import QuestionTable, Row
from consensus.adapters.results.columns import AddedColumns
from consensus.adapters.results.spread import Spread, spread_of
from consensus.cli.batch_output import Sheet, columns_of, default_output, files_to_write, is_workbook
from consensus.cli.batch_preview import Preview
from consensus.cli.batch_run import Run, batch_of
from consensus.cli.batch_stored import EarlierRuns, OnChange
from consensus.cli.batch_watch import Progress
from consensus.cli.flags import Concurrency, CouncilFlags, flag
from consensus.cli.interrupts import INTERRUPTED
from consensus.cli.progress import progress_bar
from consensus.cli.table_flags import CandidateFlags, TableFlags, usable
from consensus.cli.terminal import UNDECIDED, warn
from consensus.driver.case import Case
from consensus.driver.plan import Plan
from consensus.driver.priced import dollar_ceiling
from consensus.explain import count
from consensus.journal.edits import standing_edits
from consensus.journal.store import Journal
from consensus.paths import real_path, user_path
from consensus.protocols.fields import Fields
from consensus.protocols.ranking import Ranking
from consensus.tasks import run_sync


@dataclass(kw_only=True)
class BatchFlags(CouncilFlags, TableFlags, CandidateFlags):
    field_columns: Annotated[
        bool | None,
        flag(
            "Output", "A column for each field (in a workbook, under --fields).", "--field-columns/--no-field-columns"
        ),
    ] = None
    seat_columns: Annotated[bool, flag("Output", "A column for each seat's answer.", "--seat-columns")] = False
    evidence_columns: Annotated[
        bool, flag("Output", "Columns for each field's confidence and quotation.", "--evidence-columns")
    ] = False

    def plan(self, journal: str | None) -> Plan:
        config = self.parsed()
        self.check_candidates(config, self.options_column)
        if self.candidates or self.options_column:
            return self.council(journal=journal, answer=config.choice()).plan
        plan = self.council(journal=journal).plan
        if plan.reader is None:
            raise ValueError("Say what to rank: --candidates COLUMN,COLUMN, --options-column NAME or --options a,b,c.")
        return plan

    def added_columns(self, plan: Plan, *, has_workbook: bool, has_labels: bool) -> AddedColumns:
        fields = Spread()
        if self.evidence_columns and (self.field_columns is False or not isinstance(plan.answer, Fields)):
            raise ValueError("--evidence-columns needs --fields, and a column for each field. Leave it out.")
        if self.field_columns or self.evidence_columns:
            fields = spread_of(plan.answer)
            if not (fields.columns or fields.lists):
                raise ValueError("--field-columns needs a --schema that names its fields. Leave it out.")
        elif self.field_columns is None and has_workbook and isinstance(plan.answer, Fields):
            fields = spread_of(plan.answer)
        return AddedColumns(
            fields,
            is_by_fields=isinstance(plan.answer, Fields),
            is_in_parts=getattr(plan.answer, "is_decided_in_parts", False),
            seats=list(plan.agents) if self.seat_columns else [],
            has_prices=any(map(dollar_ceiling, plan.agents.values())),
            has_labels=has_labels,
            with_evidence=self.evidence_columns,
            candidates=self._candidates_of(plan),
            has_probability=getattr(plan.settings.rule, "none", None) is not None,
        )

    def _candidates_of(self, plan: Plan) -> list[str] | None:
        if not isinstance(plan.answer, Ranking):
            return None
        return list(dict.fromkeys(plan.answer.options or self.candidate_columns))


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
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Ask only about the first N rows.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Ask nothing. Show the first prompt, the calls and their highest cost.")
    ] = False,
    *,
    flags: BatchFlags,
) -> None:
    on_change = _on_change(fresh=fresh, keep_stored=keep_stored)
    config = flags.parsed()
    out = out or default_output(user_path(file))
    named_journal = config.settings().get("journal")
    journal = str(named_journal or f"{out}.db")
    ours = [real_path(name) for name in (out, review, journal, flags.config, config.schema_file) if name]
    paths = files_to_write(user_path(file), flags.config, {"--out": out, "--review": review, "--journal": journal})
    past = Journal(journal) if _is_begun(journal) else None
    table = flags.table(file, candidates=flags.candidate_columns, ours=ours, journal=past, limit=limit)

    rows = _checked(table)  # Bad rows are reported before any spend.
    first = next(rows)  # With no good row, no journal is made.
    rows = itertools.chain([first], rows)
    if dry_run and past is None:
        _preview(flags.plan(None), rows, None, retry=False)
        return
    plan = flags.plan(journal)
    assert plan.journal is not None
    earlier = EarlierRuns(plan, plan.journal, paths["--out"].name, on_change)
    total = 0
    for row in rows:
        earlier.look_at(row)
        if not row.is_past_limit or earlier.has(row):
            total += 1
    earlier.check(journal)
    earlier.choose_rows(is_retry=retry_undecided)
    if dry_run:
        _preview(plan, (row for row in table if row.problem is None), earlier, retry=retry_undecided)
        return

    has_workbook = any(map(is_workbook, paths.values()))
    edits = plan.journal.read(lambda db: standing_edits(db, lapsed=True))
    added = flags.added_columns(plan, has_workbook=has_workbook, has_labels=bool(edits))
    progress = Progress(total)
    with _sheets(table, paths, added) as sheets:
        run = Run(plan, table, sheets, added, progress, earlier, set(edits), concurrency, retry_undecided)
        earlier.begin()
        with progress.shown():
            _run_through(run, journal)

    run.report(f"{out} and {review}" if review else out, journal)
    earlier.end(is_complete=run.is_complete)
    unused_labels = sum(edit.label is not None for id, edit in edits.items() if id not in run.worked_on)
    if unused_labels and named_journal is None and not run.left_for_later:  # A named journal may serve other tables.
        warn(f"{journal} keeps {count(unused_labels, 'label')} for questions that have since changed or gone.")
    if progress.decided + run.settled - run.reopened + run.left_for_later < run.rows:
        raise typer.Exit(UNDECIDED)


def _is_begun(journal: str) -> bool:
    path = real_path(journal)
    return path.is_file() and path.stat().st_size > 0


def _checked(table: QuestionTable) -> Iterator[Row]:
    rows = usable(table, lambda row: row)
    if not table.has_documents:
        yield from rows
        return
    yield next(rows)  # Seats are set up before the rest are read, and may have a warning to give.
    with progress_bar("Reading documents") as bar:
        for done, row in enumerate(rows, 2):
            bar(done)
            yield row


def _preview(plan: Plan, rows: Iterable[Row], earlier: EarlierRuns | None, *, retry: bool) -> None:
    batch = batch_of(plan, earlier, retry=retry, concurrency=1)
    preview = Preview(plan.budget)
    for row in rows:
        if row.is_past_limit:
            break
        if plan.journal is not None and plan.journal.is_forgotten(row.id):
            continue
        with suppress(ValueError):  # The run makes a bad row of it, as of a forgotten one.
            case = Case(plan, **row.arguments)
            preview.add(case, is_stored=batch.is_stored(case))
    preview.say()


def _on_change(*, fresh: bool, keep_stored: bool) -> OnChange:
    if fresh and keep_stored:
        raise ValueError("--fresh decides anew, and --keep-stored does not. Give only one.")
    if fresh:
        return "fresh"
    return "keep" if keep_stored else "stop"


@contextmanager
def _sheets(table: QuestionTable, paths: Mapping[str, Path], added: AddedColumns) -> Iterator[list[Sheet]]:
    """The results, and then any review file. They take their places only if the block ends well."""
    columns = columns_of(table)
    with ExitStack() as stack:
        sheets = [Sheet(stack, paths["--out"], table, columns, added.names, added.lists)]
        if "--review" in paths:
            names = [*added.names, "tally"]
            sheets.append(Sheet(stack, paths["--review"], table, columns, names, added.lists, is_for_review=True))
        for sheet in sheets:
            sheet.rehearse()
        for sheet in sheets:
            sheet.begin()
        yield sheets
        for sheet in sheets:
            sheet.finish()


def _run_through(run: Run, journal: str) -> None:
    try:
        run_sync(run.through())
    except KeyboardInterrupt:
        warn(f"Interrupted. {journal} holds every reply so far, and the same command goes on from there.")
        raise typer.Exit(INTERRUPTED) from None
