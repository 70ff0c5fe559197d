"""The error for a turn that was not decided. Its status tells the client what might help."""

from consensus.adapters.lost_seats import cannot_do_without, last_voters, overflowed_seats
from consensus.adapters.proxy.guards import Refusal
from consensus.council.guard.refusable import is_refusal
from consensus.driver.plan import Plan
from consensus.machine.verdict import QUESTION_FAULTS
from consensus.outcome import Undecided, verdict_of
from consensus.protocols.tools import NoConsensus, summary


def refusal_for(outcome: Undecided, plan: Plan) -> Refusal:
    if is_refusal(verdict_of(outcome), plan.settings):
        return _no_consensus(422, "no_consensus", outcome)
    if overflowed := overflowed_seats(outcome, plan):
        return _too_long(overflowed, outcome)
    unreached = {fault.seat for fault in outcome.faults if fault.kind not in QUESTION_FAULTS}
    if cannot_do_without(unreached - last_voters(outcome), outcome, plan):
        return _no_consensus(503, "seats_unavailable", outcome)
    return _no_consensus(422, "no_consensus", outcome)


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
