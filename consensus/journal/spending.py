"""What a stored decision cost, whether or not it finished."""

import math
from collections.abc import Sequence
from dataclasses import replace

from consensus.journal.replay import restore_machine
from consensus.journal.store import Journal, Stored
from consensus.machine.budget import NANOS, Account, nanos_of
from consensus.machine.cost import Cost
from consensus.machine.events import Event, Failed, Voted
from consensus.machine.verdict import Verdict


def cost_of(journal: Journal, decision: Stored) -> Cost:
    if decision.verdict is not None:
        return cost_of_finished(decision, decision.verdict)
    events = [event for event, _, _ in journal.events(decision)]
    replies = [event for event in events if isinstance(event, Voted | Failed)]
    reported = sum(nanos_of(reply.usage.dollars) for reply in replies) / NANOS
    account = _account_after(decision, events)
    if account is None or account.unpriced or account.usage().dollars != reported:
        return Cost(reported, math.inf)
    return Cost(reported, account.charged().dollars or 0.0)


def cost_of_finished(decision: Stored, verdict: Verdict) -> Cost:
    if verdict.unpriced is not None:
        return Cost.of(verdict)
    # An older release did not count them, so any call that left no priced ballot may be one.
    seats = [ballot.call.seat for ballot in verdict.ballots if not ballot.usage.dollars]
    seats += [fault.seat for fault in verdict.faults if fault.seat]
    seats += verdict.cancelled
    bounded = dollar_ceilings(decision)
    unbounded = [seat for seat in seats if seat not in bounded]
    return Cost.of(replace(verdict, unpriced=len(unbounded)))


def dollar_ceilings(decision: Stored) -> dict[str, float]:
    """For one sealed call, of each seat that stated one."""
    return {seat: it.dollars for seat, it in decision.limits.ceilings.items() if it.dollars is not None}


def _account_after(decision: Stored, events: Sequence[Event]) -> Account | None:
    """No row says that a call began. Only the machine can tell which were open when the decision stopped."""
    try:
        machine = restore_machine(decision.setup, decision.limits, decision.seed)
        machine.start()
        for event in events:
            machine.handle(event)
    except Exception:  # Its rule or protocol is the app's, and is missing here or has changed.
        return None
    return machine.account
