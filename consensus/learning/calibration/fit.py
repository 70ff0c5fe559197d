"""From examples to a profile: the weights, how well they do on examples that did not fit them, and the prices."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from consensus.learning.calibration.cheapest import MAX_TRIED, cheapest_power
from consensus.learning.calibration.examples import Examples
from consensus.learning.calibration.weights import weights_from
from consensus.learning.sealed import SealedRound, folds_of, mean_prices
from consensus.rules.calibrated.bound import Trial
from consensus.rules.calibrated.findings import Certificate, Score, SeatRecord, StoredFingerprint
from consensus.rules.calibrated.profile import FORMAT_VERSION, Profile
from consensus.rules.calibrated.script import NOBODY, Bloc, heaviest, in_one_unit

THRESHOLDS = 20
ORDERED_LEVELS = 3  # The values of tolerate that get an order of asking of their own.

Weights = Mapping[str, int]


class WeightedChoice(NamedTuple):
    lead: int
    right: bool


def fit(examples: Examples) -> Profile:
    seats = examples.seats
    sample = _in_a_fixed_order(examples.sample)
    picked = _in_a_fixed_order(examples.picked)
    rounds = [*sample, *picked]
    levels = range((len(seats) + 1) // 2)  # Every value of tolerate that the roster allows.

    weights = weights_from(seats, rounds)
    records = {seat: _record(seat, weights[seat], seats, sample) for seat in seats}
    best_seat = max(seats, key=lambda seat: records[seat].right)
    held_out = _held_out(seats, sample, picked)

    prices = mean_prices(seats, rounds[:MAX_TRIED])
    powers = []
    if prices:
        powers = [cheapest_power(weights, prices, tolerate, rounds) for tolerate in levels[:ORDERED_LEVELS]]

    return Profile(
        version=FORMAT_VERSION,
        answer=examples.answer,
        examples=len(rounds),
        seats=records,
        scores=[_score(held_out, best_seat, tolerate) for tolerate in levels],
        certificate=_certificate(seats, sample, picked, levels),
        picked=len(picked),
        prices=prices,
        price_powers=powers,
        fingerprint=StoredFingerprint.model_validate(examples.fingerprint) if examples.fingerprint else None,
    )


def choice_on(sealed: SealedRound, weights: Weights, tolerate: int) -> WeightedChoice | None:
    """What `Weighted` decides on these ballots."""
    backers: dict[str, dict[str, Bloc]] = {}  # By key, and then by unit.
    for seat, ballot in sealed.ballots.items():
        by_unit = backers.setdefault(ballot.key, {})
        by_unit[ballot.unit] = by_unit.get(ballot.unit, NOBODY) + Bloc(weights[seat], 1)
    found = heaviest([in_one_unit(by_unit) for by_unit in backers.values()], tolerate)
    if found is None:
        return None
    place, lead = found
    return WeightedChoice(lead, right=list(backers)[place] == sealed.gold)


def choices_on(rounds: Sequence[SealedRound], weights: Weights, tolerate: int) -> list[WeightedChoice]:
    """For the rounds that are decided."""
    choices = (choice_on(sealed, weights, tolerate) for sealed in rounds)
    return [choice for choice in choices if choice is not None]


def _in_a_fixed_order(rounds: Sequence[SealedRound]) -> list[SealedRound]:
    return sorted(rounds, key=lambda sealed: (sealed.digest, sealed.gold))


def _record(seat: str, weight: int, seats: Sequence[str], rounds: Sequence[SealedRound]) -> SeatRecord:
    voted = [sealed for sealed in rounds if seat in sealed.ballots]
    wrong = [sealed.keys for sealed in voted if not sealed.is_right(seat)]
    failed = sum(seat in sealed.outages for sealed in rounds)
    return SeatRecord(
        weight=weight,
        right=len(voted) - len(wrong),
        unreadable=len(rounds) - len(voted) - failed,
        failed=failed,
        same_mistakes={other: sum(keys.get(other) == keys[seat] for keys in wrong) for other in seats},
    )


def _held_out(
    seats: Sequence[str], sample: Sequence[SealedRound], picked: Sequence[SealedRound]
) -> list[tuple[SealedRound, Weights]]:
    """Each round of the sample, with weights that were fitted without its fold."""
    pairs: list[tuple[SealedRound, Weights]] = []
    for fold, others in folds_of(sample):
        if fold:
            weights = weights_from(seats, [*others, *picked])
            pairs += [(sealed, weights) for sealed in fold]
    return pairs


def _score(held_out: Sequence[tuple[SealedRound, Weights]], best_seat: str, tolerate: int) -> Score:
    times: Counter[tuple[bool, bool]] = Counter()  # By whether the council was right, and whether the best seat was.
    for sealed, weights in held_out:
        choice = choice_on(sealed, weights, tolerate)
        is_right = choice is not None and choice.right
        times[is_right, sealed.is_right(best_seat)] += 1
    return Score(right=times[True, True] + times[True, False], gained=times[True, False], lost=times[False, True])


def _certificate(
    seats: Sequence[str], sample: Sequence[SealedRound], picked: Sequence[SealedRound], levels: range
) -> Certificate:
    """A third of the sample fixes the weights and the leads to try. The rest only tests them."""
    third = len(sample) // 3
    fitting, aside = sample[:third], sample[third:]
    weights = weights_from(seats, [*fitting, *picked])
    trials = []
    for tolerate in levels:
        leads = _leads_to_try(choices_on(fitting, weights, tolerate))
        tested = choices_on(aside, weights, tolerate)
        trials.append([_trial(lead, tested) for lead in leads])
    return Certificate(weights=weights, examples=len(aside), trials=trials)


def _leads_to_try(choices: Sequence[WeightedChoice]) -> list[int]:
    """Evenly spaced quantiles of those that were seen, from strict to lax."""
    leads = sorted(choice.lead for choice in choices)
    if not leads:
        return []
    quantiles = {leads[len(leads) * step // THRESHOLDS] for step in range(THRESHOLDS)}
    return sorted(quantiles, reverse=True)


def _trial(lead: int, choices: Sequence[WeightedChoice]) -> Trial:
    decided = [choice for choice in choices if choice.lead >= lead]
    wrong = [choice for choice in decided if not choice.right]
    return Trial(lead, len(decided), len(wrong))
