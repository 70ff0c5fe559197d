"""The error for a turn that was not decided. Its status tells the client what might help."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from consensus.adapters.lost_seats import cannot_do_without, last_voters, overflowed_seats
from consensus.adapters.proxy.guards import Refusal
from consensus.council.guard.refusable import is_refusal
from consensus.driver.plan import Plan
from consensus.machine.verdict import QUESTION_FAULTS
from consensus.outcome import Undecided, verdict_of
from consensus.protocols.tools import summary

# Clients take an error for an overflow or a rate limit if one of these words is followed by one of its sequels.
_SEQUELS = {
    "context": "window|length|limit|size",
    "exceeds?|exceeded|maximum|available": "context|tokens|the (?:maximum|limit|configured|available)",
    "tokens?|prompt|input": "limit|length|count|exceed",
    "too": "long|large|many",
    "reduce": "the length",
    "rate": "limit",
}
_SIGNAL = re.compile("|".join(rf"(?:{word})(?=[ _-]?(?:{sequel}))" for word, sequel in _SEQUELS.items()), re.IGNORECASE)
_BREAK = "\N{MIDDLE DOT}"


def refusal_for(outcome: Undecided, plan: Plan) -> Refusal:
    if is_refusal(verdict_of(outcome), plan.settings):
        return _no_consensus(422, "no_consensus", outcome, plan)
    if overflowed := overflowed_seats(outcome, plan):
        return _too_long(overflowed, outcome)
    unreached = {fault.seat for fault in outcome.faults if fault.kind not in QUESTION_FAULTS}
    if cannot_do_without(unreached - last_voters(outcome), outcome, plan):
        return _no_consensus(503, "seats_unavailable", outcome, plan)
    return _no_consensus(422, "no_consensus", outcome, plan)


def _too_long(overflowed: set[str], outcome: Undecided) -> Refusal:
    """Clients look for Anthropic's words, which open the message, or for OpenAI's, which follow."""
    seats = ", ".join(sorted(overflowed))
    message = f"prompt is too long: it exceeds the context window of these seats: {seats}. Shorten the conversation."
    return Refusal(400, "context_length_exceeded", message, consensus=_defused(summary(outcome)))


def _no_consensus(status: int, code: str, outcome: Undecided, plan: Plan) -> Refusal:
    message = f"No consensus ({outcome.reason}) in decision {outcome.id}."
    if objectors := [one["seat"] for one in outcome.refused_by]:
        message += f" Refused by: {', '.join(objectors)}."
    if kinds := sorted({_defused(fault.kind) for fault in outcome.faults}):
        message += f" Faults: {', '.join(kinds)}."
    if not outcome.ballots and (detail := _common_detail(outcome, plan)):
        message += f" {_defused(detail)}"
    return Refusal(status, code, message, consensus=_defused(summary(outcome)))


def _common_detail(outcome: Undecided, plan: Plan) -> str:
    """It may name the cure, as for a wrong key. One seat of several must not choose it."""
    said = Counter(detail for _, detail in sorted({(fault.seat, fault.detail) for fault in outcome.faults}))
    return next((detail for detail, seats in said.items() if seats >= min(2, len(plan.agents))), "")


def _defused(data: Any) -> Any:
    """JSON data with each signal broken up, since some clients search all of an error's body for them."""
    if isinstance(data, str) and data != "rate_limit":  # That is our own name for a kind of fault.
        return _SIGNAL.sub(lambda start: start[0] + _BREAK, data)
    if isinstance(data, Mapping):
        return {_defused(name): _defused(value) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(_defused, data))
    return data
