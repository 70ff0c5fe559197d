"""`consensus experiment deliberation`."""

from typing import Annotated, Any

import typer

from consensus.cli.flags import Concurrency, SeatFlags
from consensus.cli.seats import names_seats, seat_settings
from consensus.experiments.command_line import KeptJournal, Out, choices, files_read, run_experiment
from consensus.experiments.deliberation import DeliberationExperiment, Flaws, load_tasks, suite
from consensus.experiments.deliberation.conditions import CONDITIONS
from consensus.experiments.deliberation.experiment import DEFAULT_CONDITIONS


def _chance(help: str) -> Any:
    return typer.Option(min=0, max=1, help=help, metavar="CHANCE", rich_help_panel="Flaws of scripted seats")


def deliberation(
    out: Out = "runs/deliberation",
    condition: Annotated[
        str, typer.Option(metavar="A,B,...", help="Add phases, ledger and check for the steps from free to protocol.")
    ] = ",".join(DEFAULT_CONDITIONS),
    tools: Annotated[str, typer.Option(metavar="on,off", help="Whether seats get a solver and calculator.")] = "on,off",
    tasks: Annotated[
        str | None, typer.Option(metavar="FILE", help="Menu games, allocation games or HiddenBench, as JSON.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Run a seeded sample of this many tasks.")] = None,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Most rounds of free talk.")] = 6,
    timeout: Annotated[float, typer.Option(help="Seconds for one call.")] = 120.0,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the seats' draws. The tasks stay the same.")] = 0,
    concurrency: Concurrency = 1,
    journal: KeptJournal = None,
    forget: Annotated[float, _chance("To leave out a fact, each time that it could be told.")] = 0.0,
    double_count: Annotated[float, _chance("To count another seat's part of a sum twice.")] = 0.0,
    agree: Annotated[float, _chance("To accept whatever is on the table.")] = 0.0,
    slip: Annotated[float, _chance("To overrun limits when planning without the tools.")] = 0.0,
    *,
    flags: SeatFlags,
) -> None:
    conditions = choices("--condition", condition, CONDITIONS)
    switches = choices("--tools", tools, ("on", "off"))
    real = names_seats(flags)
    experiment = DeliberationExperiment(
        suite(limit) if tasks is None else load_tasks(tasks, limit),
        conditions,
        switches,
        agents=list(flags.parsed().agents().values()) if real else (),
        seats=seat_settings(flags) if real else None,
        flaws=Flaws(forget=forget, double_count=double_count, agree=agree, slip=slip),
        rounds=rounds,
        timeout=timeout,
        seed=seed,
        concurrency=concurrency,
    )
    run_experiment(experiment, out, journal, files_read(flags, tasks))
