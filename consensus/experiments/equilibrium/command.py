"""`consensus experiment equilibrium`."""

from typing import Annotated

import typer

from consensus.cli.interrupts import leaving_at_once
from consensus.errors import require_extra
from consensus.experiments.command_line import Out, choices, run_experiment, whole_numbers

MAX_AGENTS = 100
_VARIANTS = "full, hierarchy, no-actor, no-memory, no-mixer, zero-beliefs or shuffled-beliefs"


def equilibrium(
    out: Out = "runs/equilibrium",
    agents: Annotated[str, typer.Option(help="The sizes of the group.", metavar="N,N,...")] = "3,6,9,12",
    variant: Annotated[str, typer.Option(help=f"Any of {_VARIANTS}.", metavar="A,B,...")] = "full",
    seed: Annotated[int, typer.Option(help="The first seed.", min=0, max=2**32)] = 0,
    repeats: Annotated[int, typer.Option(help="Runs of each variant, on consecutive seeds.", min=1, max=1000)] = 1,
    updates: Annotated[int, typer.Option(help="Gradient steps in a run.", min=10, max=1_000_000)] = 1000,
) -> None:
    require_extra("train", "torch", "numpy", "matplotlib")
    with leaving_at_once():
        import torch

        from consensus.experiments.equilibrium.experiment import Equilibrium
        from consensus.experiments.equilibrium.signal_learning import MEASURE_EVERY, VARIANTS

    if updates % MEASURE_EVERY:
        raise ValueError(f"A run is measured every {MEASURE_EVERY} updates, so give --updates a multiple of that.")
    torch.set_num_threads(1)  # The tensors are too small to gain from more.
    sizes = whole_numbers("--agents", agents, 2, MAX_AGENTS)
    variants = choices("--variant", variant, list(VARIANTS))
    run_experiment(Equilibrium(sizes, variants, range(seed, seed + repeats), updates), out)
