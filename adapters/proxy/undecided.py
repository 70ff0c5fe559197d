"""The error for a turn that was not decided. Its status tells the client what might help."""

from consensus.adapters.proxy.guards import Refusal
from consensus.council.guard.refusable import is_refusal
from consensus.driver.plan import Plan
from consensus.machine.verdict import QUESTION_FAULTS
from consensus.outcome import Undecided, verdict_of
from consensus.protocols.tools import NoConsensus, summary

_OVERFLOWS = ("context_overflow", "prompt_cut")


def refusal_for(outcome: Undecided, plan: Plan) -> Refusal:
    if is_refusal(verdict_of(outcome), plan.settings):
        return _no_consensus(422, "no_consensus", outcome)
    voted = {ballot.seat for ballot in outcome.ballots if ballot.round == outcome.rounds}
    failed = {fault.seat for fault in outcome.faults} - voted
    overflowed = {fault.seat for fault in outcome.faults if fault.kind in _OVERFLOWS}
    # A client answers an overflow by throwing away part of its conversation, so one seat's word is not enough.
    is_confirmed = len(overflowed) >= min(2, len(plan.agents))
    if is_confirmed and _cannot_do_without(overflowed | failed, outcome, plan):
        return _too_long(overflowed, outcome)
    unreached = {fault.seat for fault in outcome.faults if fault.kind not in QUESTION_FAULTS}
    if _cannot_do_without(unreached - voted, outcome, plan):
        return _no_consensus(503, "seats_unavailable", outcome)
    return _no_consensus(422, "no_consensus", outcome)


def _cannot_do_without(lost: set[str], outcome: Undecided, plan: Plan) -> bool:
    """Whether these seats are the lead, too many with a veto, or too many for a quorum."""
    settings, veto = plan.settings, plan.settings.veto
    if outcome.reason == "too_few_ballots" and veto and len(lost.intersection(veto.seats)) > veto.silent:
        return True
    return plan.lead in lost or len(set(settings.seats) - lost) < settings.quorum


def _too_long(overflowed: set[str], outcome: Undecided) -> Refusal:
    """Clients look for Anthropic's words, which open the message, or for OpenAI's, which follow."""
    seats = ", ".join(sorted(overflowed))
    message = f"prompt is too long: it exceeds the context window of these seats: {seats}. Shorten the conversation."
    return Refusal(400, "context_length_exceeded", message, consensus=summary(outcome))


def _no_consensus(status: int, code: str, outcome: Undecided) -> Refusal:
    own_words = f"No consensus ({outcome.reason}) in decision {outcome.id}."
    if kinds := sorted({fault.kind for fault in outcome.faults}):
        own_words += f" Faults: {', '.join(kinds)}."
    return Refusal(status, code, str(NoConsensus(outcome)), own_words=own_words, consensus=summary(outcome))
