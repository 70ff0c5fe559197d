"""From examples to a profile: the weights, how well they do on examples that did not fit them, and the prices."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from consensus.learning.calibration.cheapest import MAX_TRIED, cheapest_power
from consensus.learning.calibration.examples import Examples
from consensus.learning.calibration.weights import fitted_to, weights_from
from consensus.learning.sealed import MISS, SealedRound, WeightedChoice, folds_of, mean_prices
from consensus.rules.calibrated.bound import Trial
from consensus.rules.calibrated.findings import Certificate, Score, SeatRecord, StoredFingerprint, best_of
from consensus.rules.calibrated.kinds import OF_SCORES
from consensus.rules.calibrated.profile import FORMAT_VERSION, Profile

THRESHOLDS = 20
ORDERED_LEVELS = 3  # The values of tolerate that get an order of asking of their own.

Weights = Mapping[str, int]


def fit(examples: Examples) -> Profile:
    seats = examples.seats
    sample = _in_a_fixed_order(examples.sample)
    picked = _in_a_fixed_order(examples.picked)
    rounds = [*sample, *picked]
    levels = range((len(seats) + 1) // 2)  # Every value of tolerate that the roster allows.
    of_scores = examples.answer.startswith(OF_SCORES)
    is_graded = type(rounds[0]) is not SealedRound  # An answer may then be more or less wrong.

    weights, none = fitted_to(seats, rounds)
    records = {seat: _record(seat, weights[seat], seats, sample, is_graded=is_graded) for seat in seats}
    best_seat = best_of(records, len(sample))
    held_out = _held_out(seats, sample, picked)

    prices = mean_prices(seats, rounds[:MAX_TRIED])
    powers = []
    if prices and not is_graded:  # Only a plain vote is replayed.
        powers = [cheapest_power(weights, prices, tolerate, rounds) for tolerate in levels[:ORDERED_LEVELS]]

    return Profile(
        version=FORMAT_VERSION,
        answer=examples.answer,
        examples=len(rounds),
        seats=records,
        scores=[_score(held_out, best_seat, tolerate, is_graded=is_graded) for tolerate in levels],
        certificate=_certificate(seats, [] if of_scores else sample, picked, levels),
        none=None if of_scores else none,
        picked=len(picked),
        prices=prices,
        price_powers=powers,
        fingerprint=StoredFingerprint.model_validate(examples.fingerprint) if examples.fingerprint else None,
    )


def choices_on(rounds: Sequence[SealedRound], weights: Weights, tolerate: int) -> list[WeightedChoice]:
    """For the rounds that are decided."""
    choices = (sealed.choice_under(weights, tolerate) for sealed in rounds)
    return [choice for choice in choices if choice is not None]


def _in_a_fixed_order(rounds: Sequence[SealedRound]) -> list[SealedRound]:
    return sorted(rounds, key=lambda sealed: (sealed.digest, sealed.gold))


def _record(
    seat: str, weight: int, seats: Sequence[str], rounds: Sequence[SealedRound], *, is_graded: bool
) -> SeatRecord:
    voted = [sealed for sealed in rounds if seat in sealed.ballots]
    wrong = [sealed.keys for sealed in voted if not sealed.is_right(seat)]
    failed = sum(seat in sealed.outages for sealed in rounds)
    return SeatRecord(
        weight=weight,
        right=len(voted) - len(wrong),
        unreadable=len(rounds) - len(voted) - failed,
        failed=failed,
        same_mistakes={other: sum(_are_alike(keys, seat, other) for keys in wrong) for other in seats},
        error=_mean_error([sealed.error_of(seat) for sealed in rounds]) if is_graded else None,
    )


def _are_alike(keys: Mapping[str, str], seat: str, other: str) -> bool:
    """Two seats whose ballots come to nothing have made no mistake in common."""
    return seat == other or (seat in keys and keys[seat] == keys.get(other))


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


def _score(held_out: Sequence[tuple[SealedRound, Weights]], best_seat: str, tolerate: int, *, is_graded: bool) -> Score:
    errors = []
    gained = lost = 0
    for sealed, weights in held_out:
        errors.append(sealed.error_under(weights, tolerate))
        if errors[-1] < sealed.error_of(best_seat):
            gained += 1
        elif errors[-1] > sealed.error_of(best_seat):
            lost += 1
    return Score(right=errors.count(0), gained=gained, lost=lost, error=_mean_error(errors) if is_graded else None)


def _mean_error(errors: Sequence[float]) -> float | None:
    """Of the examples that got an answer."""
    answered = [error for error in errors if error != MISS]
    return fmean(answered) if answered else None


def _certificate(
    seats: Sequence[str], sample: Sequence[SealedRound], picked: Sequence[SealedRound], levels: range
) -> Certificate:
    """A third of the sample fixes the weights and the leads to try. The rest only tests them."""
    third = len(sample) // 3
    fitting, aside = sample[:third], sample[third:]
    weights, none = fitted_to(seats, [*fitting, *picked])
    trials = []
    for tolerate in levels:
        leads = _leads_to_try(choices_on(fitting, weights, tolerate))
        tested = choices_on(aside, weights, tolerate)
        trials.append([_trial(lead, tested) for lead in leads])
    return Certificate(weights=weights, examples=len(aside), trials=trials, none=none)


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
