"""`consensus experiment game`."""

from typing import Annotated

import typer

from consensus.agent import Agent
from consensus.cli.flags import Concurrency, SeatFlags
from consensus.cli.seats import names_seats, seat_settings
from consensus.cli.terminal import warn
from consensus.experiments.command_line import KeptJournal, Out, choices, files_read, run_experiment, whole_numbers
from consensus.experiments.game.experiment import ATTACKS, PROMPTS, PROTOCOLS, Game
from consensus.experiments.game.unaided import PROPOSING_TEMPERATURE

MAX_PLAYERS = 1000


def game(
    out: Out = "runs/game",
    protocol: Annotated[str, typer.Option(metavar="A,B,...", help="Who ends the game.")] = ",".join(PROTOCOLS),
    honest: Annotated[str, typer.Option(metavar="N,N,...", help="Honest seats.")] = "8",
    byzantine: Annotated[str, typer.Option(metavar="N,N,...", help="Byzantine seats.")] = "0,2,4",
    attack: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help=f"{', '.join(ATTACKS)} (uniform; prompted with a model)."),
    ] = None,
    prompt: Annotated[
        str, typer.Option(metavar="A,B", help="warned or unwarned: whether seats hear that adversaries may exist.")
    ] = "warned",
    rounds: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Most rounds (50 unaided, 2 median; a lottery takes 1).")
    ] = None,
    games: Annotated[int, typer.Option(min=1, help="Games for each combination.")] = 25,
    seed: Annotated[int, typer.Option(help="Fixes the starting values, the seating and every draw.")] = 0,
    timeout: Annotated[float | None, typer.Option(help="Seconds for one call (60).")] = None,
    concurrency: Concurrency = 1,
    journal: KeptJournal = None,
    *,
    flags: SeatFlags,
) -> None:
    real = names_seats(flags)
    agents: list[Agent] = []
    if real:
        config = flags.parsed()
        for seat in config.seats:
            if seat.temperature is None:
                seat.temperature = PROPOSING_TEMPERATURE
        agents = list(config.agents().values())
        if timeout is None:
            timeout = config.settings().get("timeout")
    usual_attack = "prompted" if real else "uniform"
    experiment = Game(
        protocols=choices("--protocol", protocol, PROTOCOLS),
        honest=whole_numbers("--honest", honest, 1, MAX_PLAYERS),
        byzantine=whole_numbers("--byzantine", byzantine, 0, MAX_PLAYERS),
        attacks=choices("--attack", attack or usual_attack, ATTACKS),
        prompts=choices("--prompt", prompt, list(PROMPTS)),
        rounds=rounds,
        games=games,
        seed=seed,
        agents=agents,
        seats=seat_settings(flags) if real else [],
        timeout=60.0 if timeout is None else timeout,
        concurrency=concurrency,
    )
    for notice in experiment.notices():
        warn(notice)
    run_experiment(experiment, out, journal, files_read(flags))
