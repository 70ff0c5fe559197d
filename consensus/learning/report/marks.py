"""One labelled decision, marked: how far the council and each seat were from the label."""

import json
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from consensus.learning.past import PastDecision
from consensus.learning.report.field_losses import errors_on_fields
from consensus.learning.report.hearing import first_ballots
from consensus.learning.report.kinds import DecisionKind
from consensus.learning.report.pair_losses import errors_on_pairs
from consensus.learning.report.standings import Losses
from consensus.learning.scored import ScoredRound
from consensus.learning.sealed import MISS
from consensus.machine.verdict import PARTS, Verdict, Winner, opening_ballots
from consensus.protocols.fields.script import FILL
from consensus.stored_setup import StoredSetup

MARKED_KINDS = (
    DecisionKind.VOTES,
    DecisionKind.SCORES,
    DecisionKind.FIELDS,
    DecisionKind.RANKINGS,
    DecisionKind.REVIEWS,
)

_FURTHEST = 1e100  # A greater distance counts as this, so that sums of squares stay finite.


class LabelLosses(NamedTuple):
    """Each is the share that is wrong or, for a score, its distance from the label."""

    council: float
    seats: Losses  # A seat that was never heard out has none.
    miss: float = 1.0  # What it costs to give no answer.


def marks_of(decision: PastDecision, verdict: Verdict, kind: DecisionKind) -> LabelLosses | None:
    """`None` if no seat can be measured by the label."""
    try:
        marks = _of_answers(decision, verdict, kind)
    except ValueError:  # The label does not fit the stored answer type.
        return None
    if marks is None or not marks.seats:
        return None
    failed = dict.fromkeys(_failed_seats(decision.stored.setup, verdict), marks.miss)
    return marks._replace(seats={**failed, **marks.seats})


def _of_answers(decision: PastDecision, verdict: Verdict, kind: DecisionKind) -> LabelLosses | None:
    assert decision.label is not None
    setup, label = decision.stored.setup, decision.label.value
    if kind is DecisionKind.RANKINGS:
        return LabelLosses(*errors_on_pairs(setup, verdict, label))
    if kind is DecisionKind.FIELDS:
        return _of_fields(setup, verdict, label)
    if kind is DecisionKind.REVIEWS:
        keys = {seat: ballot.key for seat, ballot in opening_ballots(verdict).items()}
        return _of_keys(keys, decision.winner, label)
    sealed = replace(decision.sealed(), gold=decision.gold())
    if isinstance(sealed, ScoredRound):
        return None if sealed.needs_no_ballot else _of_scores(sealed, decision.winner)
    if not first_ballots(verdict, "vote"):
        return None
    if kind is DecisionKind.SCORES:  # Under another protocol, whose vote is still on the scores.
        return _of_scores(ScoredRound(sealed.ballots, gold=sealed.gold), decision.winner)
    return _of_keys(dict(sealed.keys), decision.winner, sealed.gold)


def _of_keys(keys: dict[str, str], winner: Winner | None, right: str) -> LabelLosses:
    is_wrong = winner is None or winner.key != right
    return LabelLosses(float(is_wrong), {seat: float(key != right) for seat, key in keys.items()})


def _of_scores(sealed: ScoredRound, winner: Winner | None) -> LabelLosses | None:
    """To give no score counts as much as the worst that was given."""
    distances = {seat: sealed.error_of(seat) for seat in sealed.ballots}
    worst = max((distance for distance in distances.values() if distance != MISS), default=MISS)
    if worst == MISS:
        return None
    worst = min(worst, _FURTHEST)
    council = sealed.error_of_answer(winner.value) if winner else MISS
    seats = {seat: min(distance, worst) for seat, distance in distances.items()}
    return LabelLosses(worst if council == MISS else min(council, _FURTHEST), seats, worst)


def _of_fields(setup: StoredSetup, verdict: Verdict, label: Any) -> LabelLosses | None:
    """The council has what it agreed on, whether or not that is all."""
    agreed = verdict.details.get(PARTS, {}).get("partial")
    council = 1.0 if agreed is None else errors_on_fields(setup, label, agreed)
    if council is None:
        return None
    seats = {}
    for seat, ballot in first_ballots(verdict, FILL).items():
        if (loss := errors_on_fields(setup, label, json.loads(ballot.value))) is not None:
            seats[seat] = loss
    return LabelLosses(council, seats)


def _failed_seats(setup: StoredSetup, verdict: Verdict) -> list[str]:
    """Those that had their chance. Where the round could end early, that takes all of a seat's attempts."""
    attempts = Counter(fault.seat for fault in verdict.faults if fault.round == 1 and fault.kind != "too_slow")
    allowed = 0 if setup["wait_for_all"] else setup["retries"]
    return [seat for seat in setup["seats"] if attempts[seat] > allowed]
