"""Who is asked to draft and to review, what they are shown, and when the asking stops."""

import json
from collections import Counter

from consensus.faults.features.text.approvals import approval_counts
from consensus.faults.simulator.history import REASON_CHARS, History, top_two
from consensus.faults.simulator.invariants import result_of
from consensus.machine.events import Call
from consensus.protocols.text.script import DRAFT, REVIEW

_MOST_OBJECTIONS = 12


def drafts_are_shown_alike(history: History) -> str | None:
    for number, hearing in history.rounds(REVIEW).items():
        written = sorted({json.loads(draft.value) for draft in history.hearing(number, DRAFT).ballots.values()})
        briefs = [ask.brief for ask in hearing.asks.values()]
        if any(list(brief) != ["drafts"] or sorted(brief["drafts"]) != written for brief in briefs):
            return f"a review of round {number} shows something other than each draft once"
        firsts = Counter(brief["drafts"][0] for brief in briefs)
        if (max(firsts.values()) - 1) * len(written) >= len(history.settings.seats):
            return f"one draft of round {number} is shown first more often than its share"
    return None


def redrafts_hear_the_objections(history: History) -> str | None:
    for ask in history.asks:
        if ask.call.phase != DRAFT or ask.call.round > history.settings.rounds:
            continue
        earlier = [number for number in history.rounds(REVIEW) if number < ask.call.round]
        reviews = history.hearing(max(earlier, default=0), REVIEW).ballots
        given = [review.reason[:REASON_CHARS] for seat, review in reviews.items() if seat not in history.limits.private]
        shown = ask.brief.get("objections", [])
        if len(shown) != min(len(given), _MOST_OBJECTIONS) or not set(shown) <= set(given):
            return f"the objections shown to {ask.call.seat} are not the reasons of the last review"
    return None


def healed_seats_decide(history: History) -> str | None:
    heals = history.scenario.heals
    faulty = {*history.scenario.liars, *history.retired}
    if heals is None or len(faulty) > history.settings.tolerate:
        return None
    if history.limited or history.hurried or history.suspects:
        return None
    history.notes.append("claim L2")
    if history.winner is None or history.winner.round > heals:
        return f"the honest seats would all approve a draft in round {heals}, which did not decide"
    return None


def skipped_seats_are_heard(history: History) -> str | None:
    """Only a failing seat's draft is skipped, and never if the outcome is undecided."""
    if history.limited or not history.suspects:
        return None
    history.notes.append("claim L4")
    asked = {ask.call.seat for ask in history.asks if ask.call.phase == DRAFT}
    unasked = history.hearing(1, DRAFT).unheard(history.settings.seats) - asked - history.retired
    if unasked and (history.winner is None or not unasked <= history.suspects):
        return f"it ended {result_of(history)} with no draft from {min(unasked)}"
    return None


def failing_seats_are_skipped(history: History) -> str | None:
    """Where enough healthy seats drafted."""
    settings = history.settings
    if history.limited or history.had_budget or history.had_slow_calls or history.cut_off or settings.wait_for_all:
        return None
    first = history.hearing(1, DRAFT)
    healthy = set(settings.seats) - history.suspects
    awaited = first.asks.keys() & history.scenario.limits.failing
    if awaited and len(healthy & first.ballots.keys()) >= settings.quorum:
        return f"{min(awaited)} keeps failing, and was asked for a draft that was not needed"
    return None


def reviews_stop_in_time(history: History) -> str | None:
    """Once a draft is sure to win, or none can in the last round. Staged, no spare review is asked for."""
    settings = history.settings
    call = next(iter(history.open), None)
    if call is None or call.phase != REVIEW:
        return None
    hearing = history.hearing(call.round, REVIEW)
    unheard = len(hearing.unheard(settings.seats))
    may_hold_back = settings.staged or history.limits.budget or history.suspects
    if unheard != len(history.open) and not may_hold_back:
        return "a reviewer is kept waiting, although the council is not staged"
    if settings.wait_for_all:
        return None
    if _fewer_reviews_could_decide(history, call, unheard):
        return "more reviews are awaited than could be needed"
    top = max(approval_counts(history, call.round), default=0)
    if call.round == settings.rounds and top + unheard < settings.quorum <= len(hearing.ballots):
        return "the machine waits for a quorum that is out of reach"
    return None


def _fewer_reviews_could_decide(history: History, call: Call, unheard: int) -> bool:
    """With no more reviews or, where staged calls were just opened, with all of them but one."""
    hearing = history.hearing(call.round, REVIEW)
    hoped_for = 0
    if history.settings.staged and history.new_asks:
        counted_on = [other for other in history.open if other.seat not in hearing.slow]
        hoped_for = max(len(counted_on) - 1, 0)
    top, second = top_two(approval_counts(history, call.round))
    if top + hoped_for < history.settings.quorum:
        return False
    has_rivals = len(hearing.asks[call.seat].brief["drafts"]) > 1
    return not has_rivals or top + hoped_for > second + unheard - hoped_for


def every_round_is_used(history: History) -> str | None:
    outcome, settings = history.outcome, history.settings
    if history.limited or history.retired:
        return None
    if history.winner:
        is_cut_short = settings.wait_for_all and not history.complete(history.winner.round, REVIEW)
        return "a reviewer was not waited for" if is_cut_short else None
    reviews = list(history.rounds(REVIEW).values())
    due = "split" if reviews and len(reviews[-1].ballots) >= settings.quorum else "too_few_ballots"
    rounds = min(outcome.rounds, settings.rounds) if history.suspects else outcome.rounds
    if rounds != settings.rounds or outcome.result != due:
        return f"it ended in round {outcome.rounds} as {outcome.result}, and not in the last as {due}"
    return None
