"""Whether a turn was undecided for want of some of its seats. A client that knows why may be able to help."""

from consensus.council.guard.refusable import is_refusal
from consensus.driver.plan import Plan
from consensus.machine.verdict import OVERFLOW_FAULTS, Verdict
from consensus.outcome import Undecided, verdict_of


def overflowed_seats(outcome: Undecided, plan: Plan) -> set[str]:
    """The seats that had no room for the conversation, if that is why the turn is undecided."""
    if is_refusal(verdict_of(outcome), plan.settings):
        return set()
    faults = _first_faults(verdict_of(outcome))
    overflowed = {seat for seat, kind in faults.items() if kind in OVERFLOW_FAULTS}
    # A client answers an overflow by throwing away part of its conversation, so one seat's word is not enough.
    is_confirmed = len(overflowed) >= min(2, len(plan.agents))
    return overflowed if is_confirmed and cannot_do_without(set(faults), outcome, plan) else set()


def _first_faults(verdict: Verdict) -> dict[str, str]:
    """Why each seat that never answered failed at first. Any later prompt holds words that a liar may have chosen."""
    if verdict.ballots:
        opening = verdict.ballots[0].call.phase
    elif verdict.faults:
        opening = verdict.faults[0].phase
    else:
        return {}
    answered = {ballot.call.seat for ballot in verdict.ballots}
    first: dict[str, str] = {}
    for fault in verdict.faults:
        if (fault.round, fault.phase) == (1, opening) and fault.seat not in answered:
            first.setdefault(fault.seat, fault.kind)
    return first


def last_voters(outcome: Undecided) -> set[str]:
    return {ballot.seat for ballot in outcome.ballots if ballot.round == outcome.rounds}


def cannot_do_without(lost: set[str], outcome: Undecided, plan: Plan) -> bool:
    """Whether these seats are the lead, too many with a veto, or too many for a quorum."""
    settings, veto = plan.settings, plan.settings.veto
    if outcome.reason == "too_few_ballots" and veto and len(lost.intersection(veto.seats)) > veto.silent:
        return True
    return plan.lead in lost or len(set(settings.seats) - lost) < settings.quorum
