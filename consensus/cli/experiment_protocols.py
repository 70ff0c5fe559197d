"""`consensus experiment protocols`."""

from typing import Annotated

import typer

from consensus.cli.experiment import Out, run_experiment, seat_settings, table_text
from consensus.cli.flags import Concurrency, with_flags
from consensus.cli.labelled import LabelledFlags
from consensus.cli.terminal import say
from consensus.experiments.protocols import Protocols, against_econ, word_problems

GENERATED = 50


@with_flags
def protocols(
    questions: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="CSV or JSON Lines, with answers. Without it, generated arithmetic."),
    ] = None,
    out: Out = "runs/protocols",
    limit: Annotated[int | None, typer.Option(min=1, max=100_000, help="Use only this many questions.")] = None,
    concurrency: Concurrency = 1,
    *,
    flags: LabelledFlags,
) -> None:
    """Compare one model, a plain vote, a three-round debate and ECON on accuracy, calls and tokens."""
    if flags.journal:
        raise ValueError("An experiment keeps its results in --out, and resumes from there. Leave out --journal.")
    if questions:
        council, examples = flags.read(questions)
    else:
        examples = word_problems(limit or GENERATED)
        council = flags.council_for(example.gold for example in examples)
    results = run_experiment(Protocols(council.plan, examples[:limit], seat_settings(flags), concurrency), out)
    say("\n" + table_text(against_econ(results.rows)))
