"""That an outcome tells the truth about its faults, its costs and why it ended, under any built-in protocol."""

from collections import Counter

from consensus.faults.simulator.history import MEASURES, ROUNDING, History
from consensus.faults.simulator.invariants import Conditional, Invariant, result_of
from consensus.machine.effects import Ask
from consensus.machine.events import Failed, Voted


def _failures(history: History) -> list[Failed]:
    by_seat = [failures for hearing in history.hearings.values() for failures in hearing.failures.values()]
    return [failure for failures in by_seat for failure in failures]


def failed_calls_are_reported(history: History) -> str | None:
    failed = [(failure.call, failure.kind) for failure in _failures(history)]
    failed += [(cancel.call, cancel.fault) for cancel in history.dropped]
    due = Counter((call.seat, call.round, call.phase, kind) for call, kind in failed)
    faults = [fault for fault in history.outcome.faults if fault.seat]
    reported = Counter((fault.seat, fault.round, fault.phase, fault.kind) for fault in faults)
    return None if reported == due else "the outcome's faults are not the calls that failed"


def faults_keep_their_details(history: History) -> str | None:
    due = {failure.detail for failure in _failures(history) if failure.detail}
    reported = {fault.detail for fault in history.outcome.faults}
    return None if all(reported) and due <= reported else "a fault has lost its detail"


def failed_jobs_are_reported(history: History) -> str | None:
    due = Counter(job.call.phase for job, result in history.jobs if result is None)
    reported = Counter(fault.phase for fault in history.outcome.faults if not fault.seat and fault.kind)
    return None if reported == due else "the outcome's faults are not the jobs that failed"


def rounds_are_reported(history: History) -> str | None:
    outcome = history.outcome
    if any(fault.round > outcome.rounds for fault in outcome.faults):
        return "a fault is placed in a round that never began"
    if not isinstance(outcome.tally, dict) or not isinstance(outcome.details, dict):
        return "the outcome lacks its tally or its details"
    rounds = max((ask.call.round for ask in history.asks), default=0)
    return None if outcome.rounds == rounds else f"{outcome.rounds} rounds are reported of {rounds}"


def retries_are_fair(history: History) -> str | None:
    """A retry follows a failure, and names it if the seat can mend it."""
    for ask in history.asks:
        if problem := _is_fair(history, ask):
            return problem
    return None


def _is_fair(history: History, ask: Ask) -> str | None:
    call = ask.call
    failures = history.hearings[call.round, call.phase].failures.get(call.seat, [])
    if not 1 <= call.attempt <= len(failures) + 1:
        return f"{call.seat} was given attempt {call.attempt} after {len(failures)} failures"
    cause = ""
    if call.attempt > 1:
        last = failures[call.attempt - 2]
        if last.permanent:
            return f"{call.seat} was asked again after it had failed for good"
        if last.kind in ("unreadable", "cut_off"):
            cause = last.detail
    return None if ask.cause == cause else f"the retry of {call.seat} gives {ask.cause!r} as its cause"


def calls_have_their_own_seeds(history: History) -> str | None:
    """One pair may share a seed by chance."""
    seeds = {ask.call: ask.seed for ask in history.asks}.values()
    if len(set(seeds)) < len(seeds) - 1 or not all(0 <= seed < 2**31 for seed in seeds):
        return "calls share a seed, or have one that servers refuse"
    return None


def _replies(history: History) -> list[Voted | Failed]:
    return [step.event for step in history.steps if isinstance(step.event, Voted | Failed) and not step.stale]


def charges_cover_the_costs(history: History) -> str | None:
    for measure, spent in history.spent.items():
        if not all(history.priced(ask.call.seat, measure) for ask in history.asks):
            continue
        charged = getattr(history.outcome.charged, measure)
        if charged < spent - ROUNDING:
            return f"{charged} {measure} are charged for calls that cost {spent}"
    return None


def usage_is_reported(history: History) -> str | None:
    replies = _replies(history)
    for measure in ("input_tokens", "output_tokens", *MEASURES):
        due = sum(getattr(reply.usage, measure) for reply in replies)
        reported = getattr(history.outcome.usage, measure)
        if abs(reported - due) > ROUNDING:
            return f"{reported} {measure} are reported of {due}"
    return None


def charges_are_exact(history: History) -> str | None:
    """What is charged is each reported cost, or else the ceiling, unless the call was not billed."""
    if _charges_by_the_byte(history):
        return None
    ceilings = history.scenario.limits.ceilings
    charged = history.outcome.charged
    for measure in MEASURES:
        due = sum(getattr(reply.usage, measure) for reply in _replies(history))
        for seat, calls in _calls_of_unknown_cost(history, measure).items():
            ceiling = getattr(ceilings.get(seat), measure, None) or 0
            due += calls * ceiling
        if abs(getattr(charged, measure) - due) > ROUNDING or charged.calls != history.calls:
            return f"{charged} is charged, for {history.calls} calls and {due} {measure}"
    return None


def unpriced_calls_are_reported(history: History) -> str | None:
    if _charges_by_the_byte(history):
        return None
    unknown = _calls_of_unknown_cost(history, "dollars")
    due = sum(calls for seat, calls in unknown.items() if not history.priced(seat, "dollars"))
    reported = history.outcome.unpriced
    return None if reported == due else f"{reported} calls are said to have no known cost, of {due}"


def _charges_by_the_byte(history: History) -> bool:
    """Only the machine knows how many bytes it reserves for."""
    return any(ceiling.tokens_per_byte for ceiling in history.scenario.limits.ceilings.values())


def _calls_of_unknown_cost(history: History, measure: str) -> Counter[str]:
    """By seat: those that were sent and may have been billed, and reported nothing."""
    known = [ask.call.seat for ask in history.unsent]
    for reply in _replies(history):
        is_free = isinstance(reply, Failed) and not reply.billed
        if is_free or getattr(reply.usage, measure):
            known.append(reply.call.seat)
    return Counter(ask.call.seat for ask in history.asks) - Counter(known)


def reasons_are_true(history: History) -> str | None:
    if history.winner or history.outcome.result == "tie" or _was_stopped_as_it_says(history):
        return None
    if history.overdue:
        return f"the deadline cut it short, yet it ended {result_of(history)}"
    reason = history.outcome.result
    votes = history.rounds().values()
    if reason == "too_few_ballots" and votes and not any(hearing.silent for hearing in votes):
        return "it ended for too few ballots, although no seat ran out of attempts"
    if reason in ("split", "too_few_ballots", "low_confidence", "invalid"):
        return None
    if reason == "unstable" and history.settings.stable > 1:
        return None
    return f"it ended {result_of(history)}, which did not happen"


def _was_stopped_as_it_says(history: History) -> bool:
    match history.outcome.result:
        case "budget":
            return history.limited and history.had_budget
        case "deadline":
            return history.overdue or history.has_failed_job
        case "vetoed":
            return history.settings.veto is not None
    return False


RECORD = (
    Conditional("S5", failed_calls_are_reported),
    Conditional("S5", faults_keep_their_details),
    Conditional("S5", failed_jobs_are_reported),
    Conditional("S5", rounds_are_reported),
    Conditional("S5", retries_are_fair),
    Conditional("S5", calls_have_their_own_seeds),
    Conditional("S6", charges_cover_the_costs),
    Conditional("S6", usage_is_reported),
    Conditional("S6", charges_are_exact),
    Conditional("S6", unpriced_calls_are_reported),
    Invariant("L1", reasons_are_true),
)
