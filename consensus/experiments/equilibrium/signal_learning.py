"""Training the controller on the signal game, and measuring it exactly as it learns."""

import math
import time
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from consensus.experiments.equilibrium.signal_game import OBSERVED, ROUNDS, Array, SignalGame
from consensus.protocols.econ.learner import Design, Episodes, Learner

NEW_EPISODES = 8
MEASURE_EVERY = 5
CLUSTER = 3


@dataclass(frozen=True)
class Variant:
    """`beliefs` is what is done to a trained controller's beliefs before it is measured."""

    without: str | None = None
    clustered: bool = False
    beliefs: str | None = None


VARIANTS = {
    "full": Variant(),
    "hierarchy": Variant(clustered=True),  # Values are mixed within clusters, and then across them.
    "no-actor": Variant(without="actor"),  # The actor loss is left out.
    "no-memory": Variant(without="memory"),  # The belief is reset in every round.
    "no-mixer": Variant(without="mixer"),  # Only the local TD loss and the actor loss remain.
    "zero-beliefs": Variant(beliefs="zeroed"),
    "shuffled-beliefs": Variant(beliefs="shuffled"),  # Each acts on the belief of an unrelated episode.
}


class Learned(NamedTuple):
    """Relative exploitability every `MEASURE_EVERY` updates, for each treatment of the beliefs."""

    curves: dict[str | None, list[float]]
    cpu_seconds: float


def run(variant: str, agents: int, seed: int, updates: int) -> dict[str, Any]:
    chosen = VARIANTS[variant]
    curves, cpu_seconds = train(agents, seed, updates, chosen.without, chosen.clustered)
    curve = curves[chosen.beliefs]
    return {
        "variant": variant,
        "agents": agents,
        "seed": seed,
        "updates": updates,
        "exploitability": curve[-1],
        "regret_slope": regret_slope(curve),
        "cpu_seconds": round(cpu_seconds, 1),
        "curve": [round(value, 5) for value in curve],
    }


@cache
def train(agents: int, seed: int, updates: int, without: str | None, clustered: bool) -> Learned:
    """Cached, because the variants that tamper with beliefs measure the same controller as "full"."""
    began = time.thread_time()
    game = SignalGame(agents)
    random = np.random.default_rng(seed)
    clusters = math.ceil(agents / CLUSTER) if clustered else 1
    sizes = [len(part) for part in np.array_split(range(agents), clusters)]
    design = Design(
        clusters=tuple(sizes),
        observed=OBSERVED,
        committed=2,
        actor=without != "actor",
        memory=without != "memory",
        mixer=without != "mixer",
    )
    learner = Learner(design, seed)
    everything = _tensor(game.every_observation())
    curves: dict[str | None, list[float]] = {None: [], "zeroed": [], "shuffled": []}
    for update in range(updates + 1):
        if update % MEASURE_EVERY == 0:
            profile = learner.act(everything).double().numpy()
            blank = learner.online.actors.act(torch.zeros(agents, 1, design.width))[:, 0].detach().double().numpy()
            curves[None].append(game.exploitability(profile) / game.baseline)
            curves["zeroed"].append(game.exploitability(np.broadcast_to(blank, profile.shape)) / game.baseline)
            curves["shuffled"].append(game.shuffled_exploitability(profile) / game.baseline)
        if update < updates:
            learner.remember(play(game, learner, random))
            learner.update()
    return Learned(curves, time.thread_time() - began)


def play(game: SignalGame, learner: Learner, random: np.random.Generator) -> Episodes:
    hidden, seen = game.deal(NEW_EPISODES, random)
    observations = _tensor(seen)
    actions = learner.act(observations, explore=True)
    rewards = _tensor(game.rewards(hidden, actions.double().numpy()))
    return Episodes(observations, actions, rewards, actions.mean(2), torch.ones(NEW_EPISODES, ROUNDS))


def cumulative_regret(curve: list[float]) -> tuple[Array, Array]:
    """Updates, and the exploitability summed up to each. A measurement stands for the updates until the next."""
    return MEASURE_EVERY * np.arange(1.0, len(curve)), MEASURE_EVERY * np.cumsum(curve[:-1])


def regret_slope(curve: list[float]) -> float:
    """The least-squares slope on log-log axes, over the last nine tenths of the run. 1 means no learning."""
    updates, regret = cumulative_regret(curve)
    late = updates >= updates[-1] / 10
    return float(np.polyfit(np.log(updates[late]), np.log(regret[late]), 1)[0])


def _tensor(array: Array) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32)
