"""L4: slow seats cost little, and no step is cut short. The checks go by the clock, and not by the machine's waits."""

from collections.abc import Collection
from functools import partial

from consensus.faults.simulator.history import ROUNDING, Hearing, History
from consensus.faults.simulator.invariants import Conditional, Invariant
from consensus.machine.effects import Cancel
from consensus.machine.events import Call, Expired, Failed, Voted
from consensus.machine.settings import Settings


def _needed(history: History, call: Call) -> int:
    """The ballots with which a poll of all the seats can go on."""
    settings = history.settings
    is_ranked = call.phase == "vote" and (settings.estimate or settings.rule.draws)
    return len(settings.seats) - settings.tolerate if is_ranked else settings.quorum


def _applies(phases: Collection[str], history: History, call: Call) -> bool:
    return call.phase in phases and (call.phase != "draft" or call.round <= history.settings.rounds)


def _call_that_ended(history: History) -> Call | None:
    """The open call that the last event answered, failed or timed out."""
    step = history.steps[-1]
    if isinstance(step.event, Voted | Failed | Expired) and not step.stale:
        return step.event.call
    return None


def _top_without(seat: str, hearing: Hearing) -> int:
    keys = [ballot.key for other, ballot in hearing.ballots.items() if other != seat]
    return max(map(keys.count, keys), default=0)


def none_is_given_up_early(phases: Collection[str], history: History) -> str | None:
    now, _, effects, _ = history.steps[-1]
    limits = history.limits
    given_up = [effect.call for effect in effects if isinstance(effect, Cancel) and effect.gives_up]
    for call in given_up:
        history.notes.append("claim L4")
        hearing = history.hearings[call.round, call.phase]
        is_counted = history.settings.rule.quorum_decides or call.phase != "vote"
        if _applies(phases, history, call) and is_counted and len(hearing.ballots) < _needed(history, call):
            return f"{call.seat} was given up when {call.phase} had only {len(hearing.ballots)} ballots"
        began = max(min(hearing.asked_at.values()), history.clock_start)
        is_late = now + ROUNDING >= (began + history.clock_start + limits.deadline) / 2
        waited = now - hearing.asked_at[call.seat] + ROUNDING
        if not is_late and (limits.patience is None or waited < limits.patience):
            return f"{call.seat} was given up after {waited:.2f} s, with time to spare"
    return None


def none_is_awaited_too_long(phases: Collection[str], history: History) -> str | None:
    call = _call_that_ended(history)
    if call is None or not _applies(phases, history, call):
        return None
    hearing = history.hearings[call.round, call.phase]
    earlier = [time for seat, time in hearing.heard_at.items() if seat != call.seat]
    needed = _needed(history, call)
    if len(earlier) < needed:
        return None
    now = history.steps[-1].time
    had_enough = earlier[needed - 1]
    limits = history.limits
    if limits.patience is not None:
        history.notes.append("claim L4")
        patient_since = max(had_enough, hearing.asked_at[call.seat])
        if now > patient_since + limits.patience + ROUNDING:
            return f"{call.seat} was awaited {now - patient_since:.2f} s after there were enough ballots"
    half_way = (history.asked_at[call] + history.clock_start + limits.deadline) / 2
    if now > max(had_enough, half_way) + ROUNDING and _steps_remain(history, call):
        return f"{call.seat} was awaited in {call.phase} for more than half of the time that was left"
    return None


def _steps_remain(history: History, call: Call) -> bool:
    """Whether another poll would follow, were this one to end without the call."""
    if call.phase != "vote":
        return call.phase == "draft"
    has_quorum = _top_without(call.seat, history.hearing(call.round)) >= history.settings.quorum
    return call.round < history.settings.rounds and not has_quorum


def slow_calls_are_hedged(history: History) -> str | None:
    """When a staged call ends after more than its patience, the vote has meanwhile asked for a quorum without it."""
    settings, limits = history.settings, history.limits
    if limits.patience is None or limits.budget or limits.failing or limits.probed:
        return None
    call = _call_that_ended(history)
    if call is None or call.phase != "vote" or not settings.rule.quorum_decides:
        return None
    now = history.steps[-1].time
    if now <= history.asked_at[call] + limits.patience + ROUNDING:
        return None
    history.notes.append("claim L4")
    hearing = history.hearing(call.round)
    asked = {seat for seat, time in hearing.asked_at.items() if time < now and seat != call.seat}
    hoped_for = _top_without(call.seat, hearing) + len(hearing.unheard(asked))
    spare = hearing.unheard(settings.seats) - asked - {call.seat}
    return f"no other seat was asked while {call.seat} was slow" if spare and hoped_for < settings.quorum else None


def failing_seats_come_last(history: History) -> str | None:
    settings = history.settings
    failing = history.scenario.limits.failing
    if not failing or history.had_budget or history.cut_off:
        return None
    order = list(settings.order or settings.rule.order(settings))
    if _order_cannot_matter(settings):
        history.notes.append("claim L4")
        order.sort(key=lambda seat: seat in failing)
    asked = list(history.hearing(1).asks)
    return None if asked == order[: len(asked)] else f"the seats were asked in the order {asked}, and not {order}"


def _order_cannot_matter(settings: Settings) -> bool:
    """In a staged count of equal ballots, where no seat has a veto."""
    stops_early = settings.staged and not settings.wait_for_all and settings.stable == 1
    counts_alike = settings.rule.name in ("quorum", "plurality") and not settings.estimate
    return stops_early and counts_alike and settings.quorum < len(settings.seats)


def waiting(*phases: str) -> tuple[Invariant, ...]:
    """`phases` are those that poll every seat."""
    return (
        Conditional("L4", partial(none_is_given_up_early, phases), every_step=True),
        Conditional("L4", partial(none_is_awaited_too_long, phases), every_step=True),
    )


STAGING = (Conditional("L4", slow_calls_are_hedged, every_step=True), Conditional("L4", failing_seats_come_last))
