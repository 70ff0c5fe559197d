"""`consensus experiment protocols`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from consensus.cli.command import Plugins
from consensus.cli.experiment import KeptJournal, Out, files_read, run_experiment, seat_settings, table_text
from consensus.cli.flags import Concurrency
from consensus.cli.labelled import LabelledFlags
from consensus.cli.terminal import say, warn
from consensus.experiments.protocols import Protocols, against_econ, commitments, plan_under, word_problems
from consensus.plugins.registry import brought, named

GENERATED = 50


@dataclass(kw_only=True)
class ComparisonFlags(LabelledFlags):
    journal: KeptJournal = None


def protocols(
    questions: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A table of questions and answers. Without it, generated arithmetic."),
    ] = None,
    out: Out = "runs/protocols",
    limit: Annotated[int | None, typer.Option(min=1, max=100_000, help="Use only this many questions.")] = None,
    concurrency: Concurrency = 1,
    plugin: Plugins = None,
    *,
    flags: ComparisonFlags,
) -> None:
    asked_for = named("protocol", flags.named_protocol())
    flags.compared = list(
        dict.fromkeys([*brought(plugin or ()), *[asked_for] * (asked_for.name not in ("vote", "econ"))])
    )
    if questions:
        council, examples = flags.read(questions)
    else:
        examples = word_problems(limit or GENERATED)
        council = flags.council_for(example.gold for example in examples)
    others, choices = [], flags.parsed().choices()
    for kind in flags.compared:
        try:
            others.append(plan_under(choices.build(kind), council.plan))
        except ValueError as error:
            if kind is asked_for or choices.arguments(kind):
                raise
            warn(f"{kind.name} is left out. {error}")
    compared = Protocols(council.plan, examples[:limit], seat_settings(flags), concurrency, others)
    rows = run_experiment(compared, out, flags.journal, files_read(flags, *flags.sources)).rows
    for table in (against_econ(rows), commitments(rows)):
        say("\n" + table_text(table))
