"""`Calibrated` in the simulator. The checks take their weights and leads from the profile, and not from the rule."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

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
            ),
            max_error=0.1 if chance(rng, 50) else None,
        )

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        rule = scenario.settings.rule
        # With a bound on its error, it may doubt even seats that all agree.
        usual = [found for found in VOTE if found.check is not unanimity or getattr(rule, "leads", None) is None]
        if not hasattr(rule, "profile"):
            return usual
        own = Conditional("S2", has_its_lead), Conditional("L2", a_safe_lead_decides)
        thrift = [Conditional("L2", asks_as_few_as_it_can, every_step=True)] * (self.kind is Calibrated)
        return (*usual, *own, *thrift)


def _weights(history: History) -> dict[str, int]:
    rule: Any = history.scenario.settings.rule
    return dict(rule.profile.weights if rule.max_error is None else rule.profile.certificate.weights)


def _lead(history: History) -> tuple[str | None, int]:
    """The sole heaviest key with over f backers, and by how much it outweighs any other."""
    settings, ballots = history.scenario.settings, history.hearing(1).ballots
    weights, totals = _weights(history), Counter[str]()
    for seat, ballot in ballots.items():
        totals[ballot.key] += weights[seat]
    backed = [key for key in totals if history.hearing(1).keys().count(key) > settings.tolerate]
    heaviest = [key for key in backed if all(totals[key] > totals[other] for other in backed if other != key)]
    if not heaviest:
        return None, 0
    return heaviest[0], totals[heaviest[0]] - max((totals[key] for key in totals if key != heaviest[0]), default=0)


def _trials(history: History) -> tuple[float | None, list[Trial]]:
    rule: Any = history.scenario.settings.rule
    return rule.max_error, rule.profile.certificate.trials[history.scenario.settings.tolerate]


def has_its_lead(history: History) -> str | None:
    """No lead can be certified at which the seats were seen to err more often than `max_error`."""
    winner, (key, lead), (max_error, trials) = history.winner, _lead(history), _trials(history)
    if winner is None:
        return None
    if winner.key != key:
        return f"{winner.key} was decided, but is not the heaviest value with enough backers"
    if max_error is not None and not any(lead >= t.lead and t.wrong < max_error * t.decided for t in trials):
        return f"{key} was decided on a lead of {lead}, at which the profile errs more than max_error={max_error}"
    return None


def _is_safe(history: History, lead: int) -> bool:
    """A lead is surely certified if seats that err at `max_error` would seldom have made no mistake at it."""
    max_error, trials = _trials(history)
    faultless = [t for t in trials if max_error and not t.wrong and (1 - max_error) ** t.decided < 0.05 / len(trials)]
    return max_error is None or any(lead >= trial.lead for trial in faultless)


def a_safe_lead_decides(history: History) -> str | None:
    (key, lead), verdict = _lead(history), history.verdict
    if verdict is None or history.winner or history.limited:
        return None
    if key is not None and _is_safe(history, lead):
        return f"{key} had a lead of {lead}, yet it ended {result_of(history)}"
    too_few = len(history.hearing(1).ballots) <= history.scenario.settings.tolerate
    due = "too_few_ballots" if too_few else "split" if _trials(history)[0] is None else "low_confidence"
    return None if verdict.result == due else f"it ended {result_of(history)}, and not as {due}"


def asks_as_few_as_it_can(history: History) -> str | None:
    """The heaviest seats first, unless prices gave an order, and none once the unheard cannot close the lead."""
    settings, hearing, weights = history.scenario.settings, history.hearing(1), _weights(history)
    if settings.wait_for_all or not history.open or history.limits.budget:
        return None
    asked = [weights[seat] for seat in hearing.asks]
    if settings.order and tuple(hearing.asks) != settings.order[: len(asked)]:
        return "the seats were not asked in the stored order"
    if not settings.order and asked != sorted(weights.values(), reverse=True)[: len(asked)]:
        return "a lighter seat was asked before a heavier one"
    unheard = {seat for seat in settings.seats if seat not in {*hearing.ballots, *hearing.silent}}
    key, lead = _lead(history)
    if key is not None and (left := lead - sum(map(weights.__getitem__, unheard))) > 0 and _is_safe(history, left):
        return f"{key} cannot lose its lead, yet the machine waits"
    if len(hearing.ballots) + len(unheard) <= settings.tolerate:
        return "the machine waits, although too few ballots are left"
    if settings.staged and len(history.steps) == 1 and len(asked) > settings.tolerate + 1:
        left = 2 * sum(asked[:-1]) - sum(weights.values())
        if left > 0 and _is_safe(history, left):
            return f"{len(asked)} seats were asked at once, where fewer could decide"
    return None
