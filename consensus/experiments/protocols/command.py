"""`consensus experiment protocols`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer

from consensus.cli.command import Plugins
from consensus.cli.flags import Concurrency
from consensus.cli.seats import seat_settings
from consensus.cli.tables import table_text
from consensus.cli.terminal import say, warn
from consensus.council.council import Council
from consensus.experiments.command_line import KeptJournal, Out, files_read, run_experiment
from consensus.experiments.labelled import LabelledFlags
from consensus.experiments.protocols.experiment import Protocols, plan_under
from consensus.experiments.protocols.tables import against_econ, commitments
from consensus.experiments.protocols.word_problems import word_problems
from consensus.plugins.registry import brought, named

GENERATED = 50


@dataclass(kw_only=True)
class ComparisonFlags(LabelledFlags):
    journal: KeptJournal = None

    def council(self, **overrides: Any) -> Council[Any]:
        """ECON cannot be staged, so `staged` is only carried in its settings, for its rivals."""
        council = super().council(staged=False, **overrides)
        if self.parsed().settings().get("staged"):
            council.plan = replace(council.plan, settings=replace(council.plan.settings, staged=True))
        return council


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
    flags.compared = brought(plugin or ())
    if asked_for.name not in ("vote", "econ") and asked_for not in flags.compared:
        flags.compared.append(asked_for)
    if questions:
        council, examples = flags.read(questions)
    else:
        examples = word_problems(limit or GENERATED)
        council = flags.council_for(example.gold for example in examples)
    others = []
    choices = flags.parsed().choices()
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
