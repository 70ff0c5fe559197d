"""`consensus experiment faults`."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated

import typer

from consensus.adapters.files.tables import QuestionTable, Row
from consensus.answers.kinds import Choice, Estimate
from consensus.cli.flags import Concurrency, CouncilFlags
from consensus.cli.seats import seat_settings
from consensus.cli.table_flags import GoldFlags, usable
from consensus.cli.terminal import warn
from consensus.driver.case import Case
from consensus.experiments.command_line import KeptJournal, Out, choices, files_read, run_experiment, whole_numbers
from consensus.experiments.faults.experiment import USUAL_FAULTS, Item, Sweep
from consensus.experiments.journalling import NotOurs
from consensus.faults.injectors import INJECTORS

_USUAL = ", ".join(USUAL_FAULTS)


@dataclass(kw_only=True)
class SweepFlags(CouncilFlags, GoldFlags):
    journal: KeptJournal = None


def faults(
    questions: Annotated[str, typer.Option(metavar="FILE", help="A table, with a question in each row.")],
    out: Out = "runs/faults",
    fault: Annotated[str, typer.Option(metavar="A,B,...", help=f"all, or some of {', '.join(INJECTORS)}.")] = _USUAL,
    faulty: Annotated[str | None, typer.Option(metavar="N,N,...", help="Counts of faulty seats (up to all).")] = None,
    within: Annotated[
        float | None, typer.Option(min=0, help="How far off an estimate may be and be right (5% of its range).")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Use only this many questions, from the top.")] = None,
    concurrency: Concurrency = 8,
    *,
    flags: SweepFlags,
) -> None:
    kinds = choices("--fault", fault, ["all", *INJECTORS])
    table, labelled = _table(flags, questions)
    overrides = {"answer": Choice()} if flags.options_column else {}
    plan = flags.council(journal=None, **overrides).plan
    if within is None:
        within = (plan.answer.high - plan.answer.low) / 20 if isinstance(plan.answer, Estimate) else 0.0
    council = flags.parsed().model_dump(mode="json", exclude={"seats", "journal"}, exclude_defaults=True)

    def item(row: Row) -> Item:
        case = Case(plan, row.whole_question, options=row.options)
        return Item(row.id, row.whole_question, row.options, case.gold_key(row.gold) if labelled else None)

    sweep = Sweep(
        plan,
        list(islice(usable(table, item), limit)),
        faults=list(INJECTORS) if "all" in kinds else kinds,
        counts=None if faulty is None else whole_numbers("--faulty", faulty, 0, len(plan.agents)),
        within=within,
        described={"seats": seat_settings(flags), **council},
        concurrency=concurrency,
    )
    if not labelled:
        warn("With no --gold column, right means the same as the council with no fault.")
    made_from = files_read(flags, *table.sources)
    try:
        run_experiment(sweep, out, flags.journal, made_from)
    except NotOurs:  # A script may pass the flags of its `batch` command, as it always could.
        warn(f"{flags.journal} holds real decisions, so it is left alone, and this run keeps no journal.")
        run_experiment(sweep, out, None, made_from)


def _table(flags: GoldFlags, path: str) -> tuple[QuestionTable, bool]:
    """The file, and whether it has labels."""
    try:
        return flags.labelled_table(path), True
    except ValueError:
        if flags.gold is not None:
            raise
        return flags.table(path), False
