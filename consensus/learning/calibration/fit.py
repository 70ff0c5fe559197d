"""From observations to a profile. Only this file needs numpy and scipy."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy
from scipy.optimize import minimize
from scipy.sparse import csr_array

from consensus.fingerprint import Fingerprint
from consensus.learning.calibration.cheapest import MAX_TRIED, cheapest_power
from consensus.learning.calibration.survey import Observation
from consensus.learning.sealed import mean_prices
from consensus.rules.calibrated.bound import Trial
from consensus.rules.calibrated.findings import Certificate, Score, SeatRecord, StoredFingerprint
from consensus.rules.calibrated.profile import FORMAT_VERSION, Profile
from consensus.rules.calibrated.script import Bloc, heaviest

SCALE = 1000
PENALTY = 3.0  # Of L2. It shares a weight evenly among copies of a seat, and fades as the examples grow.
NONE_PENALTY = 0.1  # Only keeps the score of "none of these" finite where some seat is always right.
FOLDS = 5
THRESHOLDS = 20
ORDERED_LEVELS = 3  # The values of tolerate that get an order of asking of their own.


class WeightedChoice(NamedTuple):
    lead: int
    right: bool


def fit(
    seats: Sequence[str],
    answer: str,
    observations: Sequence[Observation],
    picked: Sequence[Observation] = (),
    fingerprint: Fingerprint | None = None,
) -> Profile:
    """`observations` stand for the traffic. `picked` ones do not, so they help to fit weights and measure nothing."""
    ordered, extra = (sorted(some, key=lambda seen: (seen.fingerprint, seen.gold)) for some in (observations, picked))
    levels = range((len(seats) + 1) // 2)
    weights = weights_from(seats, [*ordered, *extra])
    records = {seat: _record(seat, weights[seat], seats, ordered) for seat in seats}
    best = max(seats, key=lambda seat: records[seat].right)
    folds = ([o for i, o in enumerate(ordered) if i % FOLDS != fold] for fold in range(FOLDS if ordered else 0))
    fitted = [weights_from(seats, [*others, *extra]) for others in folds]
    tested = [(seen, fitted[place % FOLDS]) for place, seen in enumerate(ordered)]
    priced = [seen.sealed(seats) for seen in [*ordered, *extra][:MAX_TRIED]]
    prices = mean_prices(seats, priced)
    return Profile(
        version=FORMAT_VERSION,
        answer=answer,
        examples=len(ordered) + len(extra),
        seats=records,
        scores=[_score(tested, best, tolerate) for tolerate in levels],
        certificate=_certificate(seats, ordered, extra, levels),
        picked=len(extra),
        prices=prices,
        price_powers=[cheapest_power(weights, prices, f, priced) for f in levels[:ORDERED_LEVELS] if prices],
        fingerprint=StoredFingerprint.model_validate(fingerprint) if fingerprint else None,
    )


def weights_from(seats: Sequence[str], observations: Sequence[Observation]) -> dict[str, int]:
    """A conditional logit over the values proposed for each example and "none of these", with no negative weight."""
    if not observations:
        return dict.fromkeys(seats, 0)
    # One row for each candidate, and one column for each seat. The last column marks "none of these".
    column = {seat: place for place, seat in enumerate(seats)}
    cells: list[tuple[int, int]] = []
    starts, golds, rows = [], [], 0
    for seen in observations:
        row = {key: rows + place for place, key in enumerate(sorted(set(seen.keys.values())), 1)}
        cells += [(rows, len(seats)), *((row[key], column[seat]) for seat, key in seen.keys.items())]
        starts.append(rows)
        golds.append(row.get(seen.gold, rows))
        rows += 1 + len(row)
    backing = csr_array((numpy.ones(len(cells)), tuple(numpy.array(cells).T)), shape=(rows, len(seats) + 1))
    sizes, first, right = numpy.diff([*starts, rows]), numpy.array(starts), numpy.array(golds)
    penalty = numpy.array([PENALTY] * len(seats) + [NONE_PENALTY])

    def loss(weights: Any) -> tuple[float, Any]:
        scores = backing @ weights
        totals = numpy.logaddexp.reduceat(scores, first)
        surplus = numpy.exp(scores - numpy.repeat(totals, sizes))
        surplus[right] -= 1
        return totals.sum() - scores[right].sum() + penalty @ weights**2 / 2, backing.T @ surplus + penalty * weights

    bounds = [(0, None)] * len(seats) + [(None, None)]
    found = minimize(loss, numpy.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12)
    return {seat: round(SCALE * float(found.x[column[seat]])) for seat in seats}


def choice_on(seen: Observation, weights: Mapping[str, int], tolerate: int) -> WeightedChoice | None:
    """What `Weighted` decides on these ballots."""
    backers: dict[str, list[int]] = {}
    for seat, key in seen.keys.items():
        backers.setdefault(key, []).append(weights[seat])
    found = heaviest([Bloc(sum(each), len(each)) for each in backers.values()], tolerate)
    return None if found is None else WeightedChoice(found[1], list(backers)[found[0]] == seen.gold)


def _record(seat: str, weight: int, seats: Sequence[str], observations: Sequence[Observation]) -> SeatRecord:
    voted = [seen for seen in observations if seat in seen.keys]
    wrong = [seen.keys for seen in voted if seen.keys[seat] != seen.gold]
    failed = sum(seat in seen.outages for seen in observations)
    return SeatRecord(
        weight=weight,
        right=len(voted) - len(wrong),
        unreadable=len(observations) - len(voted) - failed,
        failed=failed,
        same_mistakes={other: sum(keys.get(other) == keys[seat] for keys in wrong) for other in seats},
    )


def _score(tested: Sequence[tuple[Observation, Mapping[str, int]]], best: str, tolerate: int) -> Score:
    pairs = [
        (bool((choice := choice_on(seen, weights, tolerate)) and choice.right), seen.keys.get(best) == seen.gold)
        for seen, weights in tested
    ]
    gained, lost = pairs.count((True, False)), pairs.count((False, True))
    return Score(right=pairs.count((True, True)) + gained, gained=gained, lost=lost)


def _certificate(
    seats: Sequence[str], ordered: Sequence[Observation], picked: Sequence[Observation], levels: range
) -> Certificate:
    """A third of the examples fixes the weights and the leads to try. The rest only tests them."""
    fitting, aside = ordered[: len(ordered) // 3], ordered[len(ordered) // 3 :]
    weights = weights_from(seats, [*fitting, *picked])
    trials = []
    for tolerate in levels:
        leads = sorted(choice.lead for seen in fitting if (choice := choice_on(seen, weights, tolerate)))
        tried = {leads[len(leads) * step // THRESHOLDS] for step in range(THRESHOLDS) if leads}
        choices = [choice for seen in aside if (choice := choice_on(seen, weights, tolerate))]
        passing = {lead: [c.right for c in choices if c.lead >= lead] for lead in sorted(tried, reverse=True)}
        trials.append([Trial(lead, len(rights), rights.count(False)) for lead, rights in passing.items()])
    return Certificate(weights=weights, examples=len(aside), trials=trials)
