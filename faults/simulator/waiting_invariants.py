"""L4: slow seats cost little, and no step is cut short. The checks go by the clock, and not by the machine's waits."""

from collections.abc import Collection
from functools import partial

from consensus.faults.simulator.history import ROUNDING, History
from consensus.faults.simulator.invariants import Conditional, Invariant
from consensus.machine.effects import Cancel
from consensus.machine.events import Call, Expired, Failed, Voted


def _needed(history: History, call: Call) -> int:
    """The ballots with which a poll of all the seats can go on."""
    settings = history.scenario.settings
    is_ranked = call.phase == "vote" and (settings.estimate or settings.rule.draws)
    return len(settings.seats) - settings.tolerate if is_ranked else settings.quorum


def _applies(phases: Collection[str], history: History, call: Call) -> bool:
    return call.phase in phases and (call.phase != "draft" or call.round <= history.scenario.settings.rounds)


def none_is_given_up_early(phases: Collection[str], history: History) -> str | None:
    now, _, effects, _ = history.steps[-1]
    for call in (effect.call for effect in effects if isinstance(effect, Cancel) and effect.gives_up):
        history.notes.append("claim L4")
        hearing, limits = history.hearings[call.round, call.phase], history.limits
        is_counted = history.scenario.settings.rule.quorum_decides or call.phase != "vote"
        if _applies(phases, history, call) and is_counted and len(hearing.ballots) < _needed(history, call):
            return f"{call.seat} was given up when {call.phase} had only {len(hearing.ballots)} ballots"
        began = max(min(hearing.asked_at.values()), history.clock_start)
        is_late = now + ROUNDING >= (began + history.clock_start + limits.deadline) / 2
        waited = now - hearing.asked_at[call.seat] + ROUNDING
        if not is_late and (limits.patience is None or waited < limits.patience):
            return f"{call.seat} was given up after {waited:.2f} s, with time to spare"
    return None


def none_is_awaited_too_long(phases: Collection[str], history: History) -> str | None:
    now, event, _, stale = history.steps[-1]
    call = event.call if isinstance(event, Voted | Failed | Expired) and not stale else None
    if call is None or not _applies(phases, history, call):
        return None
    hearing, limits, settings = history.hearings[call.round, call.phase], history.limits, history.scenario.settings
    earlier = [time for seat, time in hearing.heard_at.items() if seat != call.seat]
    if len(earlier) < _needed(history, call):
        return None
    had_enough, asked = earlier[_needed(history, call) - 1], hearing.asked_at[call.seat]
    if limits.patience is not None:
        history.notes.append("claim L4")
        if now > max(had_enough, asked) + limits.patience + ROUNDING:
            return f"{call.seat} was awaited {now - max(had_enough, asked):.2f} s after there were enough ballots"
    keys = [ballot.key for seat, ballot in hearing.ballots.items() if seat != call.seat]
    has_quorum = max(map(keys.count, keys)) >= settings.quorum
    steps_remain = call.phase == "draft" or (call.phase == "vote" and call.round < settings.rounds and not has_quorum)
    half_way = (history.asked_at[call] + history.clock_start + limits.deadline) / 2
    if steps_remain and now > max(had_enough, half_way) + ROUNDING:
        return f"{call.seat} was awaited in {call.phase} for more than half of the time that was left"
    return None


def slow_calls_are_hedged(history: History) -> str | None:
    """When a staged call ends after more than its patience, the vote has meanwhile asked for a quorum without it."""
    now, event, _, stale = history.steps[-1]
    call = event.call if isinstance(event, Voted | Failed | Expired) and not stale else None
    settings, limits = history.scenario.settings, history.limits
    if (
        call is None
        or call.phase != "vote"
        or limits.patience is None
        or limits.budget
        or limits.failing
        or limits.probed
    ):
        return None
    if not settings.rule.quorum_decides or now <= history.asked_at[call] + limits.patience + ROUNDING:
        return None
    history.notes.append("claim L4")
    hearing = history.hearings[call.round, call.phase]
    asked = {seat for seat, time in hearing.asked_at.items() if time < now and seat != call.seat}
    keys = [ballot.key for seat, ballot in hearing.ballots.items() if seat != call.seat]
    hoped_for = max(map(keys.count, keys), default=0) + len(asked - {*hearing.ballots, *hearing.silent})
    spare = set(settings.seats) - {*asked, *hearing.ballots, *hearing.silent, call.seat}
    return f"no other seat was asked while {call.seat} was slow" if spare and hoped_for < settings.quorum else None


def failing_seats_come_last(history: History) -> str | None:
    """Only where the order cannot matter: in a staged count of equal ballots, where no seat has a veto."""
    settings, limits = history.scenario.settings, history.scenario.limits
    if not limits.failing or any(each.budget for each in history.all_limits) or history.cut_off:
        return None
    reorders = settings.staged and not settings.wait_for_all and settings.stable == 1 and not settings.estimate
    reorders = reorders and settings.rule.name in ("quorum", "plurality") and settings.quorum < len(settings.seats)
    order = list(settings.order or settings.rule.order(settings))
    if reorders:
        history.notes.append("claim L4")
        order.sort(key=limits.failing.__contains__)
    asked = list(history.hearing(1).asks)
    return None if asked == order[: len(asked)] else f"the seats were asked in the order {asked}, and not {order}"


def waiting(*phases: str) -> tuple[Invariant, ...]:
    """`phases` are those that poll every seat."""
    return (
        Conditional("L4", partial(none_is_given_up_early, phases), every_step=True),
        Conditional("L4", partial(none_is_awaited_too_long, phases), every_step=True),
    )


STAGING = (Conditional("L4", slow_calls_are_hedged, every_step=True), Conditional("L4", failing_seats_come_last))
