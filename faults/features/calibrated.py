"""`Calibrated` in the simulator. The checks take their weights and leads from the profile, and not from the rule."""

import random
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, cast

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional, Invariant, result_of
from consensus.faults.simulator.scenario import Scenario, chance
from consensus.faults.simulator.subject import RuleChecks
from consensus.faults.simulator.vote_invariants import VOTE, unanimity
from consensus.rules.calibrated.bound import Trial
from consensus.rules.calibrated.findings import Certificate, SeatRecord
from consensus.rules.calibrated.profile import Profile
from consensus.rules.calibrated.rule import Calibrated

_EXAMPLES = 400


class CalibratedChecks(RuleChecks):
    rule = Calibrated

    def draw(self, rng: random.Random, seats: list[str]) -> Calibrated:
        fitted, certified = ({seat: rng.choice((1, 0, 1, 2, 3, 8)) for seat in seats} for _ in range(2))
        leads = [rng.randint(-2, 6) for _ in seats]  # For each tolerate, the least at which the seats never erred.
        trials = [[Trial(lead, _EXAMPLES, 0), Trial(lead - 3, _EXAMPLES, _EXAMPLES // 4)] for lead in leads]
        record: Any = SeatRecord.model_construct
        profile: Any = Profile.model_construct
        return Calibrated(
            profile(
                examples=_EXAMPLES,
                seats={seat: record(weight=weight) for seat, weight in fitted.items()},
                certificate=Certificate(weights=certified, examples=_EXAMPLES, trials=trials),
                prices={seat: rng.randint(1, 9) for seat in seats},
                price_powers=rng.choice(([], [1.0], [0.5, 1.0])),
                none=rng.choice((None, -2, 3)),
            ),
            max_error=0.1 if chance(rng, 50) else None,
        )

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        rule = scenario.settings.rule
        # With a bound on its error, it may doubt even seats that all agree.
        usual = [found for found in VOTE if found.check is not unanimity or getattr(rule, "leads", None) is None]
        if not hasattr(rule, "profile"):
            return usual
        if scenario.settings.estimate:
            return (*usual, Conditional("S3", is_the_weighted_median), Conditional("L3", enough_scores_decide))
        own = [Conditional("S2", has_its_lead), Conditional("L2", a_safe_lead_decides)]
        if self.kind is Calibrated:
            own.append(Conditional("L2", asks_as_few_as_it_can, every_step=True))
        return (*usual, *own)


def _weights(history: History) -> dict[str, int]:
    rule: Any = history.settings.rule
    return dict(rule.profile.weights if rule.max_error is None else rule.profile.certificate.weights)


def _lead(history: History) -> tuple[str | None, int]:
    """The sole heaviest key with over f backers, and by how much it outweighs any other."""
    hearing = history.hearing(1)
    weights = _weights(history)
    totals = Counter[str]()
    for seat, ballot in hearing.ballots.items():
        totals[ballot.key] += weights[seat]
    backed = [key for key, backers in hearing.counts().items() if backers > history.settings.tolerate]
    for key in backed:
        if all(totals[key] > totals[other] for other in backed if other != key):
            runner_up = max((totals[other] for other in totals if other != key), default=0)
            return key, totals[key] - runner_up
    return None, 0


def _max_error(history: History) -> float | None:
    return cast(Calibrated, history.settings.rule).max_error


def _trials(history: History) -> list[Trial]:
    rule: Any = history.settings.rule
    return list(rule.profile.certificate.trials[history.settings.tolerate])


def has_its_lead(history: History) -> str | None:
    """No lead can be certified at which the seats were seen to err more often than `max_error`."""
    if history.winner is None:
        return None
    key, lead = _lead(history)
    if history.winner.key != key:
        return f"{history.winner.key} was decided, but is not the heaviest value with enough backers"
    max_error = _max_error(history)
    if max_error is None:
        return None
    if any(lead >= trial.lead and trial.wrong < max_error * trial.decided for trial in _trials(history)):
        return None
    return f"{key} was decided on a lead of {lead}, at which the profile errs more than max_error={max_error}"


def _is_safe(history: History, lead: int) -> bool:
    """A lead is surely certified if seats that err at `max_error` would seldom have made no mistake at it."""
    max_error = _max_error(history)
    if max_error is None:
        return True
    trials = _trials(history)
    faultless = [trial for trial in trials if trial.lead <= lead and not trial.wrong]
    return any((1 - max_error) ** trial.decided < 0.05 / len(trials) for trial in faultless)


def a_safe_lead_decides(history: History) -> str | None:
    if history.winner or history.limited:
        return None
    key, lead = _lead(history)
    if key is not None and _is_safe(history, lead):
        return f"{key} had a lead of {lead}, yet it ended {result_of(history)}"
    if len(history.hearing(1).ballots) <= history.settings.tolerate:
        due = "too_few_ballots"
    elif _max_error(history) is None:
        due = "split"
    else:
        due = "low_confidence"
    return None if history.outcome.result == due else f"it ended {result_of(history)}, and not as {due}"


def is_the_weighted_median(history: History) -> str | None:
    if history.winner is None:
        return None
    scores = {seat: Fraction(ballot.key) for seat, ballot in history.hearing(1).ballots.items()}
    weights = {seat: _weights(history)[seat] for seat in scores}
    if not any(weights.values()):
        weights = dict.fromkeys(scores, 1)
    ranked = sorted(scores.values())

    def has_half(limit: Fraction) -> bool:
        return 2 * sum(weights[seat] for seat in scores if scores[seat] <= limit) >= sum(weights.values())

    k = min(history.settings.tolerate, (len(ranked) - 1) // 2)
    due = sorted([ranked[k], min(filter(has_half, ranked)), ranked[-1 - k]])[1]
    return None if Fraction(history.winner.key) == due else f"{history.winner.key} was decided, and not {float(due)}"


def enough_scores_decide(history: History) -> str | None:
    if history.limited or len(history.faulty(1)) > history.settings.tolerate:
        return None
    history.notes.append("claim L3")
    return None if history.winner else f"a score was left {result_of(history)}"


def asks_as_few_as_it_can(history: History) -> str | None:
    if history.settings.wait_for_all or not history.open or history.limits.budget:
        return None
    return _asks_in_order(history) or _stops_once_it_is_settled(history) or _opens_with_the_fewest(history)


def _asks_in_order(history: History) -> str | None:
    """The heaviest seats first, unless prices gave an order."""
    order = history.settings.order
    asked = tuple(history.hearing(1).asks)
    if order:
        return None if asked == order[: len(asked)] else "the seats were not asked in the stored order"
    weights = _weights(history)
    heaviest = sorted(weights.values(), reverse=True)[: len(asked)]
    return None if [weights[seat] for seat in asked] == heaviest else "a lighter seat was asked before a heavier one"


def _stops_once_it_is_settled(history: History) -> str | None:
    hearing = history.hearing(1)
    weights = _weights(history)
    unheard = hearing.unheard(history.settings.seats)
    key, lead = _lead(history)
    least_lead = lead - sum(weights[seat] for seat in unheard)
    if key is not None and least_lead > 0 and _is_safe(history, least_lead):
        return f"{key} cannot lose its lead, yet the machine waits"
    if len(hearing.ballots) + len(unheard) <= history.settings.tolerate:
        return "the machine waits, although too few ballots are left"
    return None


def _opens_with_the_fewest(history: History) -> str | None:
    """Staged, the first calls could not decide without the last of them."""
    settings = history.settings
    asked = list(history.hearing(1).asks)
    if not settings.staged or len(history.steps) > 1 or len(asked) <= settings.tolerate + 1:
        return None
    weights = _weights(history)
    backing = sum(weights[seat] for seat in asked[:-1])
    against = sum(weights.values()) - backing
    if backing > against and _is_safe(history, backing - against):
        return f"{len(asked)} seats were asked at once, where fewer could decide"
    return None
