"""`consensus train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from consensus.cli.flags import comma_list
from consensus.cli.interrupts import leaving_at_once
from consensus.cli.progress import progress_bar
from consensus.cli.seats import seat_settings
from consensus.cli.tables import table_text
from consensus.cli.terminal import UNDECIDED, say, warn
from consensus.errors import require_extra
from consensus.experiments import training
from consensus.experiments.command_line import Out, files_read
from consensus.experiments.harness import REPORT
from consensus.experiments.labelled import LabelledFlags


def _training(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Training", **more)


def train(
    file: Annotated[str, typer.Argument(help="A table, with a question and its answer in each row.")],
    out: Out = "weights",
    epochs: Annotated[int, _training("Times through the questions.", min=1)] = 1,
    batch: Annotated[int, _training("Questions in flight, and between checkpoints.", min=1, max=1000)] = 8,
    holdout: Annotated[float, _training("The share of questions kept for the comparison.")] = 0.2,
    width: Annotated[int, _training("The size of a belief.", min=4, max=1024)] = 32,
    temperatures: Annotated[str, _training("The range to choose from.", metavar="LOW,HIGH")] = "0.2,1.2",
    dynamic_rewards: Annotated[bool, _training("Fit the three rewards' weights too.", "--dynamic-rewards")] = False,
    early_stop: Annotated[bool, _training("Stop once nothing changes.", "--early-stop")] = False,
    baseline: Annotated[
        bool, _training("Also compare with the best fixed temperature.", "--baseline/--no-baseline")
    ] = True,
    *,
    flags: LabelledFlags,
) -> None:
    require_extra("train", "torch", "numpy", "matplotlib")
    if flags.given(["journal"]):
        raise ValueError("Training keeps its own journal in --out. Leave out --journal.")
    if flags.protocol is not None and flags.protocol.strip().lower() != "econ":
        raise ValueError("Only ECON has weights to train. Leave out --protocol.")
    try:
        low, high = map(float, comma_list(temperatures))
    except ValueError:
        raise ValueError(f"--temperatures {temperatures} is not two numbers. Write it like 0.2,1.2.") from None
    council, examples = flags.read(file)
    with leaving_at_once():
        import torch

    torch.set_num_threads(1)  # The tensors are small, and a local model needs the cores.
    settings = training.Training(
        epochs=epochs,
        batch=batch,
        holdout=holdout,
        width=width,
        temperature=(low, high),
        dynamic_rewards=dynamic_rewards,
        early_stop=early_stop,
        baseline=baseline,
    )
    seats = seat_settings(flags)
    made_from = files_read(flags, *flags.sources)
    with progress_bar("train") as bar:
        trained = training.train(council, examples, out, settings, seats=seats, progress=bar, made_from=made_from)
    if trained.trained:
        say(table_text(trained.comparison()))
    say(trained.conclusion())
    if trained.curve:
        warn(f"Wrote {Path(out) / REPORT}. Use the weights with: --protocol econ --weights {out}")
    if trained.ending == "budget":
        raise typer.Exit(UNDECIDED)
