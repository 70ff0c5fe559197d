"""Councils that labels choose, each judged on labels that did not choose it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from consensus.learning.advice.alternatives import Alternative, Known, Totals, are_priced
from consensus.learning.advice.ladders import best_ladder, ranked
from consensus.learning.calibration.cheapest import cheapest_power
from consensus.learning.calibration.survey import MAX_SEATS, Observation
from consensus.machine.rules import Quorum
from consensus.machine.settings import Settings
from consensus.rules.calibrated.order import order_for
from consensus.rules.calibrated.script import Weighted
from consensus.rules.ladder import Ladder

FOLDS = 5
FEWEST_LABELS = 20

Prices = Mapping[str, float]
Chooser = Callable[[Sequence[str], Sequence[Known], Prices], Alternative]


class Judged(NamedTuple):
    """`chosen` is what all the labels choose. `held_out` is how each fold did under the choice of the others."""

    chosen: Alternative
    held_out: Totals


def judged_choices(seats: Sequence[str], questions: Sequence[Known], prices: Prices) -> Iterator[Judged]:
    """`questions` are labelled, and have every seat's ballot or fault."""
    choosers: list[Chooser] = [partial(_best_few, size) for size in (1, 3, 5) if size <= len(seats)]
    if len(set(prices.values())) > 1:
        choosers.append(_best_cheap_seat)
    if len(seats) > 1:
        choosers.append(ladder)
    if 1 < len(seats) <= MAX_SEATS and find_spec("scipy"):
        choosers += [partial(_calibrated, tolerate) for tolerate in (0, 1) if 2 * tolerate < len(seats)]
    for choose in choosers:
        held_out = Totals()
        for fold in range(FOLDS):
            others = [one for place, one in enumerate(questions) if place % FOLDS != fold]
            held_out += choose(seats, others, prices).totals(questions[fold::FOLDS])
        yield Judged(choose(seats, questions, prices), held_out)


def _best_few(size: int, seats: Sequence[str], questions: Sequence[Known], prices: Prices) -> Alternative:
    name = "best seat" if size == 1 else f"majority of the best {size}"
    return Alternative.of(name, ranked(seats, questions)[:size], Quorum(), prices)


def _best_cheap_seat(seats: Sequence[str], questions: Sequence[Known], prices: Prices) -> Alternative:
    priced = [seat for seat in seats if seat in prices]
    cheap = sorted(priced, key=prices.__getitem__)[: (len(priced) + 2) // 3]
    return Alternative.of("best of the cheapest third", ranked(cheap, questions)[:1], Quorum(), prices)


def ladder(seats: Sequence[str], questions: Sequence[Known], prices: Prices) -> Alternative:
    found = best_ladder(seats, questions, prices)
    return Alternative.of("chosen ladder", found.seats, Ladder(found.fallback), prices, tolerate=0)


def _calibrated(tolerate: int, seats: Sequence[str], questions: Sequence[Known], prices: Prices) -> Alternative:
    from consensus.learning.calibration.fit import weights_from  # It needs an extra.

    weights = weights_from(seats, [Observation("", key or "", sealed.keys(), {}) for sealed, key in questions])
    settings = Settings.of(seats, Weighted(weights), tolerate=tolerate, staged=True)
    if are_priced(seats, prices):
        power = cheapest_power(weights, prices, tolerate, [one.sealed for one in questions])
        settings = replace(settings, order=order_for(weights, prices, power))
    return Alternative(f"calibrated, tolerate={tolerate}", settings, prices)
