"""Which lead keeps the error under a bound: exact binomial tests on examples that fitting never saw."""

import math
from collections.abc import Sequence
from typing import NamedTuple

RISK = 0.05  # The chance that a calibration certifies any lead whose true error is over the bound.
GROWTH_STEP = 1.05
MOST_GROWTH = 1000


class Trial(NamedTuple):
    """What a required `lead` did on the examples set aside."""

    lead: int
    decided: int
    wrong: int


def chance_of_so_few(wrong: int, decided: int, error: float) -> float:
    """P(Binomial(decided, error) <= wrong), or 1 where that is over a half and so proves nothing."""
    if wrong >= decided * error:
        return 1.0
    log_ways = math.lgamma(decided + 1) - math.lgamma(wrong + 1) - math.lgamma(decided - wrong + 1)
    total = term = math.exp(log_ways + wrong * math.log(error) + (decided - wrong) * math.log1p(-error))
    while wrong and term > total * 1e-17:
        term *= wrong * (1 - error) / ((decided - wrong + 1) * error)
        total += term
        wrong -= 1
    return total


def certified(trials: Sequence[Trial], max_error: float) -> Trial | None:
    """The laxest of `trials`, which run from strict to lax, whose error is shown to be at most `max_error`.

    Each gets an equal share of the risk, and one that passes hands its share on: Wiens's fallback procedure.
    """
    best = None
    shares = 0
    for trial in trials:
        shares += 1
        if chance_of_so_few(trial.wrong, trial.decided, max_error) <= RISK * shares / len(trials):
            best = trial
        else:
            shares = 0
    return best


def least_error(trials: Sequence[Trial]) -> float | None:
    """The lowest `max_error`, in whole percent, that `trials` certify."""
    for percent in range(1, 100):
        if certified(trials, percent / 100):
            return percent / 100
    return None


def growth_needed(trials: Sequence[Trial], max_error: float) -> float | None:
    """How many times as many examples would certify `max_error`, if the seats erred at the same rate."""
    growth = GROWTH_STEP
    while growth < MOST_GROWTH:
        grown = [Trial(trial.lead, int(trial.decided * growth), round(trial.wrong * growth)) for trial in trials]
        if certified(grown, max_error):
            return growth
        growth *= GROWTH_STEP
    return None


def fewest_decided(max_error: float, thresholds: int) -> int:
    """How many decisions, all of them right, it takes to certify `max_error`."""
    return math.ceil(math.log(RISK / max(1, thresholds)) / math.log1p(-max_error))
