"""That a round shows a true digest of the one before, and makes the calls that it needs and no others.

The figures here are the manual's. They are for the built-in protocols and rules, since an app's own may choose others.
"""

from functools import partial
from math import inf

from consensus.faults.simulator.history import REASON_CHARS, Hearing, History, top_two
from consensus.faults.simulator.invariants import Conditional, Invariant
from consensus.machine.budget import Budget
from consensus.machine.effects import Ask

_REASONS_PER_VALUE = 3
_REASONS_PER_DIGEST = 12


def digests_are_true(history: History) -> str | None:
    for ask in history.asks:
        call = ask.call
        if call.phase != "vote" or call.round == 1 or call.attempt > 1:
            continue
        if problem := _is_true(history, ask):
            return problem
    return None


def _is_true(history: History, ask: Ask) -> str | None:
    """Each value of the round before, with its count and a few of its own backers' reasons, cut short."""
    seat = ask.call.seat
    before = history.hearing(ask.call.round - 1)
    counts = before.counts()
    keys = {ballot.value: ballot.key for ballot in before.ballots.values()}
    shown = [(keys.get(peer.value_json, ""), peer.ballots) for peer in ask.peers]
    if sorted(shown) != sorted(counts.items()):
        return f"the digest for {seat} is not a count of round {ask.call.round - 1}"
    for peer in ask.peers:
        given = _shared_reasons(history, before, keys[peer.value_json])
        due = min(len(given), _REASONS_PER_VALUE, _REASONS_PER_DIGEST // len(counts))
        if not set(peer.reasons) <= given or len(set(peer.reasons)) != due:
            return f"the digest for {seat} holds the wrong reasons for {peer.value_json}"
    is_asked_to_object = ask.brief.get("object_to_leader") is True
    if is_asked_to_object != (before.top() >= history.settings.quorum):
        return f"{seat} is asked to object if, and only if, the round before had a quorum"
    return None


def _shared_reasons(history: History, hearing: Hearing, key: str) -> set[str]:
    shared = [ballot for seat, ballot in hearing.ballots.items() if seat not in history.limits.private]
    return {ballot.reason[:REASON_CHARS] for ballot in shared if ballot.key == key and ballot.reason}


def asks_no_more_than_it_needs(history: History) -> str | None:
    """A round stops at its quorum, and the last also once that is out of reach. Staged, it opens no spare call."""
    settings = history.settings
    if settings.wait_for_all or not settings.rule.quorum_decides or not history.open:
        return None
    call = next(iter(history.open))
    if call.phase != "vote" or call.round < settings.stable:
        return None
    hearing = history.hearing(call.round)
    problem = _opens_no_spare_call(history, hearing) or _opens_enough_calls(history, hearing)
    if problem is None and call.round == settings.rounds:
        return _does_not_wait_in_vain(history, hearing)
    return problem


def _opens_no_spare_call(history: History, hearing: Hearing) -> str | None:
    if not history.settings.staged or not history.new_asks:
        return None
    lacking = history.settings.quorum - hearing.top()
    counted_on = len([call for call in history.open if call.seat not in hearing.slow])
    return f"{counted_on} calls are open, and {lacking} could make a quorum" if 0 < lacking < counted_on else None


def _opens_enough_calls(history: History, hearing: Hearing) -> str | None:
    settings = history.settings
    unasked = hearing.unheard(settings.seats) - {call.seat for call in history.open}
    if history.limits.budget or not unasked:
        return None
    if not settings.staged:
        return f"{min(unasked)} is kept waiting, although the council is not staged"
    if unasked - history.suspects and hearing.top() + len(history.open) < settings.quorum:
        return "too few calls are open to make a quorum"
    return None


def _does_not_wait_in_vain(history: History, last: Hearing) -> str | None:
    settings = history.settings
    unheard = len(last.unheard(settings.seats))
    needs_a_quorum = settings.rule.name == "quorum" and not settings.estimate
    if needs_a_quorum and last.top() + unheard < settings.quorum <= len(last.ballots):
        return "the machine waits for a quorum that is out of reach"
    if settings.rounds == 1 and _is_foregone(history, last, unheard):
        return "the machine waits for ballots that cannot change its rule's result"
    return None


def _is_foregone(history: History, hearing: Hearing, unheard: int) -> bool:
    settings = history.settings
    rule = settings.rule.name
    heard = len(hearing.ballots)
    enough = len(settings.seats) - settings.tolerate
    if rule in ("median", "lottery") and heard + unheard < enough:
        return hearing.top() + unheard < settings.quorum
    if rule == "median" and heard >= enough:
        ranked = sorted(map(float, hearing.keys()))
        if_all_are_low = [-inf] * unheard + ranked
        if_all_are_high = ranked + [inf] * unheard
        middle = (heard + unheard - 1) // 2
        return if_all_are_low[middle] == if_all_are_high[middle]
    if rule == "plurality" and not settings.estimate:
        top, second = top_two(hearing.counts().values())
        return top > max(second + unheard, settings.tolerate)
    return False


def budget_is_used(opening: int, fewest: int, history: History) -> str | None:
    """A budget of calls must pay for the `opening` poll before any starts, and is spent while `fewest` are left."""
    budget = history.limits.budget
    if len(history.all_limits) > 1 or budget is None or budget.calls is None or budget != Budget(calls=budget.calls):
        return None
    started = len(history.asks)
    left = budget.calls - started
    if history.outcome.result == "budget" and left >= fewest:
        return f"it gave up with {left} calls left"
    if (started > 0) != (budget.calls >= opening):
        return f"{started} calls were started on a budget of {budget.calls}, and the first poll needs {opening}"
    return None


def thrift(opening: int, fewest: int) -> Invariant:
    return Conditional("L2", partial(budget_is_used, opening, fewest))


# For the rounds of the plain vote's loop, which show a digest and stop early.
ROUNDS = (
    Conditional("S4", digests_are_true),
    Conditional("L2", asks_no_more_than_it_needs, every_step=True),
)
