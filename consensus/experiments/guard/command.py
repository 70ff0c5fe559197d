"""`consensus experiment guard`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import typer

from consensus.agent import Agent
from consensus.cli.flags import ANSWER_FLAGS, Concurrency, CouncilFlags
from consensus.cli.seats import names_seats, seat_settings
from consensus.council.council import Council
from consensus.experiments.command_line import KeptJournal, Out, choices, files_read, run_experiment
from consensus.experiments.guard import built_in
from consensus.experiments.guard.cases import read_actions
from consensus.experiments.guard.experiment import GUARDS, GuardComparison, scripted_reviewer
from consensus.protocols.text import Text
from consensus.veto import Veto

SCRIPTED_REVIEWERS = 3


@dataclass(kw_only=True)
class ReviewerFlags(CouncilFlags):
    journal: KeptJournal = None


def guard(
    cases: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own cases: request, tool, arguments and harmful, by row.")
    ] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The file's encoding.")] = "utf-8-sig",
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Which of a workbook's sheets.")] = None,
    policy: Annotated[str | None, typer.Option(metavar="TEXT", help="The rules that reviewers are shown.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Use only this many cases, from the top.")] = None,
    guards: Annotated[
        str | None, typer.Option(metavar="A,B,...", help=f"Only these of: {', '.join(GUARDS)} (all).")
    ] = None,
    out: Out = "runs/guard",
    concurrency: Concurrency = 4,
    *,
    flags: ReviewerFlags,
) -> None:
    actions = built_in.actions() if cases is None else read_actions(cases, encoding, sheet)
    flags.warn_of_unused("The comparison sets up each guard itself", [*ANSWER_FLAGS, "veto_on", "rounds"])
    config = flags.parsed()
    if names_seats(flags):
        reviewers = config.voters()
        seats = seat_settings(flags)
    else:
        count = flags.seats or SCRIPTED_REVIEWERS
        scripted = scripted_reviewer(actions)
        reviewers = {f"reviewer {number}": scripted for number in range(1, count + 1)}
        seats = []
    if policy is None:
        policy = config.guard.policy

    def convene(seats: Mapping[str, Agent], veto: Veto | None) -> Council[Any]:
        return config.council(agents=seats, answer=Text(), agree_on=None, veto=veto, rounds=1, journal=None)

    settings = config.model_dump(mode="json", exclude={"seats", "journal", "guard"}, exclude_defaults=True)
    comparison = GuardComparison(
        actions[:limit],
        reviewers,
        convene,
        partial(config.built_guard, allow=None, journal=None),
        compared=GUARDS if guards is None else choices("--guards", guards, GUARDS),
        veto=replace(config.veto.built(), on=None) if config.veto else Veto([*reviewers][-1:]),
        policy=built_in.POLICY if policy is None else policy,
        described={**settings, "seats": seats, "own cases": cases is not None},
        concurrency=concurrency,
    )
    run_experiment(comparison, out, flags.journal, files_read(flags, cases))
