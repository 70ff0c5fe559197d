"""Councils that labels choose, each judged on labels that did not choose it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from consensus.learning.advice.alternatives import Alternative, Totals, are_priced
from consensus.learning.advice.ladders import best_ladder, ranked
from consensus.learning.calibration.cheapest import cheapest_power
from consensus.learning.calibration.examples import MAX_SEATS
from consensus.learning.sealed import Prices, SealedRound, folds_of
from consensus.machine.rules import Quorum
from consensus.machine.settings import Settings
from consensus.rules.calibrated.order import order_for
from consensus.rules.calibrated.script import Weighted
from consensus.rules.ladder import Ladder

FEWEST_LABELS = 20

Chooser = Callable[[Sequence[str], Sequence[SealedRound], Prices], Alternative]


class Judged(NamedTuple):
    """`chosen` is what all the labels choose. `held_out` is how each fold did under the choice of the others."""

    chosen: Alternative
    held_out: Totals


def judged_choices(seats: Sequence[str], rounds: Sequence[SealedRound], prices: Prices) -> Iterator[Judged]:
    """`rounds` are labelled, and have every seat's ballot or fault."""
    choosers: list[Chooser] = [partial(_best_few, size) for size in (1, 3, 5) if size <= len(seats)]
    if len(set(prices.values())) > 1:
        choosers.append(_best_cheap_seat)
    if len(seats) > 1:
        choosers.append(ladder)
    if 1 < len(seats) <= MAX_SEATS and find_spec("scipy"):
        choosers += [partial(_calibrated, tolerate) for tolerate in (0, 1) if 2 * tolerate < len(seats)]
    for choose in choosers:
        held_out = Totals()
        for fold, others in folds_of(rounds):
            held_out += choose(seats, others, prices).totals(fold)
        yield Judged(choose(seats, rounds, prices), held_out)


def _best_few(size: int, seats: Sequence[str], rounds: Sequence[SealedRound], prices: Prices) -> Alternative:
    name = "best seat" if size == 1 else f"majority of the best {size}"
    return Alternative.of(name, ranked(seats, rounds)[:size], Quorum(), prices)


def _best_cheap_seat(seats: Sequence[str], rounds: Sequence[SealedRound], prices: Prices) -> Alternative:
    priced = [seat for seat in seats if seat in prices]
    cheap = sorted(priced, key=prices.__getitem__)[: (len(priced) + 2) // 3]
    return Alternative.of("best of the cheapest third", ranked(cheap, rounds)[:1], Quorum(), prices)


def ladder(seats: Sequence[str], rounds: Sequence[SealedRound], prices: Prices) -> Alternative:
    found = best_ladder(seats, rounds, prices)
    return Alternative.of("chosen ladder", found.seats, Ladder(found.fallback), prices, tolerate=0)


def _calibrated(tolerate: int, seats: Sequence[str], rounds: Sequence[SealedRound], prices: Prices) -> Alternative:
    from consensus.learning.calibration.weights import weights_from  # It needs an extra.

    weights = weights_from(seats, rounds)
    settings = Settings.of(seats, Weighted(weights), tolerate=tolerate, staged=True)
    if are_priced(seats, prices):
        power = cheapest_power(weights, prices, tolerate, rounds)
        settings = replace(settings, order=order_for(weights, prices, power))
    return Alternative(f"calibrated, tolerate={tolerate}", settings, prices)
