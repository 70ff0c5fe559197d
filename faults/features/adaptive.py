"""`Adaptive` in the simulator. The check walks the roster, and works out the chance by another formula."""

import random
from collections.abc import Sequence
from math import comb
from typing import Any

from consensus.faults.features.turn_taking import asks_nobody_after, turns
from consensus.faults.simulator.history import History, top_two
from consensus.faults.simulator.invariants import Conditional, Invariant, result_of
from consensus.faults.simulator.scenario import Scenario
from consensus.faults.simulator.subject import RuleChecks
from consensus.faults.simulator.vote_invariants import VOTE
from consensus.rules.adaptive.script import Adaptive


class AdaptiveChecks(RuleChecks):
    rule = Adaptive

    def draw(self, rng: random.Random, seats: list[str]) -> Adaptive:
        return Adaptive(rng.choice((0.7, 0.75, 0.8, 0.95)))

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (
            *VOTE,
            Conditional("S2", stops_only_when_sure),
            Conditional("L2", stops_once_sure),
        )


def _due(history: History) -> tuple[str | None, int]:
    """The key that the seats' order of turns decides, and after how many of them."""
    settings = history.settings
    rule: Any = settings.rule
    for taken, counts in turns(history):
        top, second = top_two(counts.values())
        coins = top + second + 1
        is_sure = sum(comb(coins, heads) for heads in range(top + 1)) / 2**coins >= rule.confidence
        cannot_be_caught = top > second + len(settings.seats) - taken
        if top > max(second, settings.tolerate) and (is_sure or cannot_be_caught):
            return max(counts, key=counts.__getitem__), taken
    return None, 0


def stops_only_when_sure(history: History) -> str | None:
    winner = history.winner
    key, _ = _due(history)
    return None if winner is None or winner.key == key else f"{winner.key} was decided before it was sure"


def stops_once_sure(history: History) -> str | None:
    key, taken = _due(history)
    if key is None or history.limited:
        return None
    if history.winner is None:
        return f"{key} was sure after {taken} seats, yet it ended {result_of(history)}"
    return asks_nobody_after(taken, Adaptive, history)
