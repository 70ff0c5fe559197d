"""The guarantees that every protocol keeps: S1, S4, S5, S6 and L1. Those of the vote are in `vote_invariants`.

An invariant reads a `History` and returns what is wrong, or `None`.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from consensus.faults.simulator.history import MEASURES, REASON_CHARS, ROUNDING, History
from consensus.machine.effects import Ask, Finish
from consensus.machine.events import Call, Expired, Failed, Voted


class InGroup(str):
    """An id that came with `SAFETY` or `LIVENESS`, rather than one that the caller asked for by itself."""


SAFETY: tuple[str, ...] = tuple(
    InGroup(f"{family}{number}")
    for family, count in {"S": 8, "D": 6, "F": 6, "R": 1, "G": 6}.items()
    for number in range(1, count + 1)
)
LIVENESS: tuple[str, ...] = tuple(map(InGroup, ("L1", "L2", "L3", "L4")))


class Invariant(NamedTuple):
    """`check` runs after each step if `every_step`. If not, it runs once, and only when there is a verdict."""

    guarantee: str
    check: Callable[[History], str | None]
    every_step: bool = False


class Conditional(Invariant):
    """Tests its guarantee only in the runs in which "claim ID" is added to `history.notes`."""


def is_wanted(guarantee: str, guarantees: Collection[str] | None) -> bool:
    """An id of a subject's own comes with the whole of `LIVENESS` if it starts with L, and else with `SAFETY`."""
    if guarantees is None or guarantee in guarantees:
        return True
    group = LIVENESS if guarantee.startswith("L") else SAFETY
    return guarantee not in group and set(group) <= set(guarantees)


def finality(history: History) -> str | None:
    effects = history.steps[-1].effects
    if history.verdict_step is None or not effects:
        return None
    if history.verdict_step < len(history.steps) - 1:
        return "the machine acted after its outcome"
    if any(isinstance(effect, Finish) for effect in effects[:-1]):
        return "the outcome is not the last effect"
    return None


def sealing(history: History) -> str | None:
    """`differences` completes this: it shows that a sealed request is the same whoever answered before it."""
    for ask in history.new_asks:
        call = ask.call
        if not (ask.peers or ask.brief or ask.cause) or not history.scenario.subject.sealed(call, history):
            continue
        hearing = history.hearings[call.round, call.phase]
        if ask.peers:
            return f"the sealed request to {call.seat} holds a digest"
        if ask.brief != hearing.asks[call.seat].brief:
            return f"the sealed request to {call.seat} changed between attempts"
        if ask.cause and all(ask.cause != failure.detail for failure in hearing.failures.get(call.seat, ())):
            return f"the sealed request to {call.seat} names a fault that is not its own"
    return None


def private_reasons_stay_put(history: History) -> str | None:
    """A reason may quote its seat's private text, so no digest or brief holds it."""
    if not history.scenario.limits.private or not history.new_asks:
        return None
    owners = _private_reasons(history)
    for ask in history.new_asks:
        if owners and ask.call.round > 1:
            history.notes.append("claim S7")
        for text in _texts_in(ask):
            if text in owners:
                return f"{ask.call.seat} was shown a reason of {owners[text]}, which has private text"
    return None


def _private_reasons(history: History) -> dict[str, str]:
    """Each reason that only seats with private text gave, and one such seat."""
    private = history.scenario.limits.private
    ballots = [ballot for hearing in history.hearings.values() for ballot in hearing.ballots.values()]
    given = [(ballot.reason[:REASON_CHARS], ballot.call.seat) for ballot in ballots]
    shared = {reason for reason, seat in given if seat not in private}
    return {reason: seat for reason, seat in given if reason not in shared}


def _texts_in(ask: Ask) -> list[str]:
    texts = [reason for peer in ask.peers for reason in peer.reasons]
    for items in ask.brief.values():
        if isinstance(items, list):
            texts += [item for item in items if isinstance(item, str)]
    return texts


def stale_events_do_nothing(history: History) -> str | None:
    step = history.steps[-1]
    return "a late, repeated or stale event had an effect" if step.stale and step.effects else None


def only_timely_ballots_count(history: History) -> str | None:
    counted = sorted(ballot.call for ballot in history.verdict.ballots) if history.verdict else []
    heard = sorted(ballot.call for hearing in history.hearings.values() for ballot in hearing.ballots.values())
    return None if counted == heard else "the outcome's ballots are not the replies to open calls"


def within_budget(history: History) -> str | None:
    budget = history.limits.budget
    if budget is not None and len(history.steps) == 1:
        history.notes.append("claim S6")
    if budget is None or not history.new_asks:
        return None
    if budget.calls is not None and history.calls > budget.calls:
        return f"{history.calls} calls were started on a budget of {budget.calls}"
    for measure in MEASURES:
        allowed = getattr(budget, measure)
        if allowed is None:
            continue
        spent = history.spent[measure]
        if spent > allowed + ROUNDING:
            return f"a call was started that takes the {measure} to {spent:g}, on a budget of {allowed:g}"
        if spent >= allowed and not any(history.priced(ask.call.seat, measure) for ask in history.new_asks):
            return f"a seat with no ceiling was asked, although no {measure} were left"
    return None


def calls_are_reported(history: History) -> str | None:
    reported = history.verdict.usage.calls if history.verdict else 0
    if history.verdict and history.verdict.refusals != history.refusals:
        return f"{history.verdict.refusals} refusals are reported of {history.refusals}"
    return None if reported == history.calls else f"{reported} calls are reported of {history.calls} started"


def in_time(history: History) -> str | None:
    time, event, _, stale = history.steps[-1]
    if history.verdict_step is not None and history.verdict_step < len(history.steps) - 1:
        return None
    limits = history.limits
    if time > history.clock_start + limits.deadline + ROUNDING or (history.overdue and history.verdict is None):
        return "the deadline passed with no outcome"
    if not stale and isinstance(event, (Voted, Failed, Expired)) and event.call is not None:
        waited = time - history.started.get(event.call, time)
        if waited > limits.timeout + ROUNDING:
            return f"{event.call.seat} was given {waited:.1f} s, with a timeout of {limits.timeout:g} s"
    return None


def within_call_bound(history: History) -> str | None:
    """The protocol's own figure is only a claim. The bound is the manual's, and each seat's share of a poll."""
    scenario = history.scenario
    stated = scenario.protocol.most_calls(scenario.settings)
    allowed = scenario.subject.most_calls(scenario)
    if allowed is not None and stated != allowed:
        return f"the protocol states a bound of {stated} calls, and the manual gives {allowed}"
    if history.suspects and scenario.settings.rounds == 1 and scenario.subject.skips_drafts(scenario):
        stated = scenario.protocol.most_calls(replace(scenario.settings, rounds=2))
    bound = stated + history.cut_off
    if history.calls > bound:
        return f"{history.calls} calls were started, and the bound is {bound}"
    if any(ask.call.attempt > 1 + scenario.settings.retries for ask in history.asks):
        return f"a seat was asked again more than {scenario.settings.retries} times"
    repeats = len(history.asks) - len({ask.call for ask in history.asks})
    return "a call was repeated" if repeats > history.cut_off else None


def ends_cleanly(history: History) -> str | None:
    scenario = history.scenario
    if history.open:
        return f"the outcome leaves {len(history.open)} calls running"
    unhindered = history.overdue and not scenario.network.queue and history.limits.budget is None
    if unhindered and scenario.has_default_deadline:
        return "only the default deadline ended the decision, although no call had to queue"
    return None


GENERIC = (
    Invariant("S1", finality, every_step=True),
    Conditional("S4", sealing, every_step=True),
    Conditional("S5", stale_events_do_nothing, every_step=True),
    Conditional("S5", only_timely_ballots_count),
    Conditional("S6", within_budget, every_step=True),
    Conditional("S6", calls_are_reported),
    Conditional("S7", private_reasons_stay_put, every_step=True),
    Invariant("L1", in_time, every_step=True),
    Invariant("L1", within_call_bound),
    Invariant("L1", ends_cleanly),
)


def differences(history: History, twin: History) -> list[tuple[str, str]]:
    """How a decision differs from its `Scenario.twin`, as pairs of a guarantee and what breaks it."""
    are_comparable = _are_comparable(history, twin)
    first_poll = _shared_first_poll(history, twin)
    found = []
    for call in _calls_that_differ(history, twin):
        if are_comparable or (call.round, call.phase) == first_poll:
            guarantee = "S4" if history.scenario.subject.sealed(call, history) else "S5"
            found.append((guarantee, f"the request to {call.seat} in round {call.round} depends on who answered first"))
    ours, theirs = map(history.scenario.subject.result, (history, twin))
    if are_comparable and ours != theirs:
        found.append(("S5", f"arrival order, staging or health changed the outcome from {ours} to {theirs}"))
    return found


def _are_comparable(history: History, twin: History) -> bool:
    if any(run.verdict is None or run.limited or run.hurried for run in (history, twin)):
        return False
    scenario = history.scenario
    if history.suspects and scenario.subject.skips_drafts(scenario):
        # A failing seat drafts after all if its probe succeeds or another seat is slow, which are matters of timing.
        return not (scenario.limits.probed or history.had_slow_calls)
    return True


def _shared_first_poll(history: History, twin: History) -> tuple[int, str] | None:
    """A limit can skip a poll, so the first may be compared regardless only if both began with it."""
    ours, theirs = (next(iter(run.hearings), None) for run in (history, twin))
    return ours if ours == theirs else None


def _calls_that_differ(history: History, twin: History) -> list[Call]:
    theirs = {ask.call: (ask, twin.requests.get(ask.call)) for ask in twin.asks}
    shared = [ask for ask in history.asks if ask.call in theirs]
    return [ask.call for ask in shared if theirs[ask.call] != (ask, history.requests.get(ask.call))]


def result_of(history: History) -> str:
    if history.winner is not None:
        return f"decided {history.winner.key}"
    reason = history.verdict.result if history.verdict else None
    return f"undecided ({reason})"
