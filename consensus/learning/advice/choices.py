"""Councils that labels choose, each judged on labels that did not choose it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from consensus.learning.advice.alternatives import Alternative, Totals
from consensus.learning.advice.ladders import best_ladder, ranked
from consensus.learning.calibration.examples import MAX_SEATS, Examples
from consensus.learning.sealed import Prices, SealedRound, folds_of
from consensus.machine.rules import Quorum
from consensus.rules.calibrated.rule import Calibrated
from consensus.rules.calibrated.script import Weighted
from consensus.rules.ladder import Ladder

Chooser = Callable[[Sequence[str], Sequence[SealedRound], Prices], Alternative]


class Judged(NamedTuple):
    """`chosen` is what all the labels choose. `held_out` is how each fold did under the choice of the others.

    The folds may choose other seats, so only `chosen` can say what its config will cost.
    """

    chosen: Alternative
    held_out: Totals


def judged_choices(examples: Examples, prices: Prices) -> Iterator[Judged]:
    seats, rounds = examples.seats, examples.sample
    choosers: list[Chooser] = [partial(_best_few, size) for size in (1, 3, 5) if size <= len(seats)]
    if len(set(prices.values())) > 1:
        choosers.append(_best_cheap_seat)
    if len(seats) > 1:
        choosers.append(ladder)
    for choose in choosers:
        held_out = Totals()
        for fold, others in folds_of(rounds):
            held_out += choose(seats, others, prices).totals(fold)
        yield Judged(choose(seats, rounds, prices), held_out)
    if 1 < len(seats) <= MAX_SEATS and find_spec("scipy"):
        yield from _calibrated(examples, prices)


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


def _calibrated(examples: Examples, prices: Prices) -> Iterator[Judged]:
    """The chosen council has a whole profile, as a config file needs. The folds need only its weights."""
    from consensus.learning.calibration.fit import fit  # These need an extra.
    from consensus.learning.calibration.weights import weights_from

    seats = examples.seats
    rule = Calibrated(fit(examples))
    folds = [(fold, Weighted(weights_from(seats, others))) for fold, others in folds_of(examples.sample)]
    for tolerate in (0, 1):
        if 2 * tolerate >= len(seats):
            break
        name = f"calibrated, tolerate={tolerate}"
        held_out = Totals()
        for fold, weighted in folds:
            held_out += Alternative.of(name, seats, weighted, prices, tolerate=tolerate).totals(fold)
        yield Judged(Alternative.of(name, seats, rule, prices, tolerate=tolerate), held_out)
