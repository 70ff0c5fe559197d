"""`Adaptive` in the simulator. The check walks the roster, and works out the chance by another formula."""

import random
from collections import Counter
from collections.abc import Sequence
from math import comb
from typing import Any

from consensus.faults.simulator.history import History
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
    settings, hearing, counts = history.scenario.settings, history.hearing(1), Counter[str]()
    rule: Any = settings.rule
    for turns, seat in enumerate(settings.seats, 1):
        if seat in hearing.ballots:
            counts[hearing.ballots[seat].key] += 1
        elif seat not in hearing.silent and not (history.limited and seat in hearing.failures):
            break
        (leader, top), (_, second) = [*counts.most_common(2), ("", 0), ("", 0)][:2]
        coins = top + second + 1
        is_sure = sum(comb(coins, heads) for heads in range(top + 1)) / 2**coins >= rule.confidence
        if top > max(second, settings.tolerate) and (is_sure or top > second + len(settings.seats) - turns):
            return leader, turns
    return None, 0


def stops_only_when_sure(history: History) -> str | None:
    winner = history.winner
    return None if winner is None or winner.key == _due(history)[0] else f"{winner.key} was decided before it was sure"


def stops_once_sure(history: History) -> str | None:
    settings, (key, turns) = history.scenario.settings, _due(history)
    if key is None or history.limited:
        return None
    if history.winner is None:
        return f"{key} was sure after {turns} seats, yet it ended {result_of(history)}"
    beyond = [seat for seat in settings.seats[turns:] if seat in history.hearing(1).asks]
    if (
        beyond
        and not history.had_slow_calls
        and type(settings.rule) is Adaptive
        and settings.staged
        and not settings.wait_for_all
    ):
        return f"{beyond[0]} was asked, although {turns} seats were enough"
    return None
