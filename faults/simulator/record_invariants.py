"""That an outcome tells the truth about its decision, and a request about the round before.

The figures here are the manual's. They are for the built-in protocols and rules, since an app's own may choose others.
"""

from collections import Counter
from functools import partial
from math import inf

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional, Invariant, result_of
from consensus.machine.budget import Budget
from consensus.machine.events import Failed, Voted


def faults_are_reported(history: History) -> str | None:
    assert history.verdict is not None
    failed = [
        failure for hearing in history.hearings.values() for each in hearing.failures.values() for failure in each
    ]
    heard = Counter((f.call.seat, f.call.round, f.call.phase, f.kind) for f in failed)
    heard += Counter((c.call.seat, c.call.round, c.call.phase, c.fault) for c in history.dropped)
    if Counter((f.seat, f.round, f.phase, f.kind) for f in history.verdict.faults if f.seat) != heard:
        return "the outcome's faults are not the calls that failed"
    details = {fault.detail for fault in history.verdict.faults}
    if not all(details) or not {failure.detail for failure in failed if failure.detail} <= details:
        return "a fault has lost its detail"
    jobs = Counter(job.call.phase for job, result in history.jobs if result is None)
    if Counter(fault.phase for fault in history.verdict.faults if not fault.seat and fault.kind) != jobs:
        return "the outcome's faults are not the jobs that failed"
    if any(fault.round > history.verdict.rounds for fault in history.verdict.faults):
        return "a fault is placed in a round that never began"
    if not isinstance(history.verdict.tally, dict) or not isinstance(history.verdict.details, dict):
        return "the outcome lacks its tally or its details"
    rounds = max((ask.call.round for ask in history.asks), default=0)
    return None if history.verdict.rounds == rounds else f"{history.verdict.rounds} rounds are reported of {rounds}"


def costs_are_reported(history: History) -> str | None:
    """What is charged is each reported cost, or else the ceiling, unless the call was not billed."""
    assert history.verdict is not None
    for measure, spent in history.spent.items():
        priced = all(history.priced(ask.call.seat, measure) for ask in history.asks)
        if priced and (held := getattr(history.verdict.charged, measure)) < spent - 1e-7:
            return f"{held} {measure} are charged for calls that cost {spent}"
    usage, charged, ceilings = history.verdict.usage, history.verdict.charged, history.scenario.limits.ceilings
    heard = [step.event for step in history.steps if isinstance(step.event, Voted | Failed) and not step.stale]
    for measure in ("input_tokens", "output_tokens", "tokens", "dollars"):
        reported = sum(getattr(event.usage, measure) for event in heard)
        if abs(getattr(usage, measure) - reported) > 1e-7:
            return f"{getattr(usage, measure)} {measure} are reported of {reported}"
        if measure.endswith("_tokens") or any(ceiling.tokens_per_byte for ceiling in ceilings.values()):
            continue
        settled = [event for event in heard if getattr(event.usage, measure) or not getattr(event, "billed", True)]
        unknown = Counter(ask.call.seat for ask in history.asks) - Counter(event.call.seat for event in settled)
        unknown -= Counter(ask.call.seat for ask in history.unsent)
        due = reported + sum(n * (getattr(ceilings.get(seat), measure, 0) or 0) for seat, n in unknown.items())
        if abs(getattr(charged, measure) - due) > 1e-7 or charged.calls != history.calls:
            return f"{charged} is charged, for {history.calls} calls and {due} {measure}"
        unpriced = sum(n for seat, n in unknown.items() if not history.priced(seat, measure))
        if measure == "dollars" and history.verdict.unpriced != unpriced:
            return f"{history.verdict.unpriced} calls are said to have no known cost, of {unpriced}"
    return None


def retries_are_fair(history: History) -> str | None:
    """A retry follows a failure, and names it if the seat can mend it. Each call samples from a seed of its own."""
    for ask in history.asks:
        call = ask.call
        failures = history.hearings[call.round, call.phase].failures.get(call.seat, [])
        if not 1 <= call.attempt <= len(failures) + 1:
            return f"{call.seat} was given attempt {call.attempt} after {len(failures)} failures"
        last = failures[call.attempt - 2] if call.attempt > 1 else None
        if last is not None and last.permanent:
            return f"{call.seat} was asked again after it had failed for good"
        if ask.cause != (last.detail if last and last.kind in ("unreadable", "cut_off") else ""):
            return f"the retry of {call.seat} gives {ask.cause!r} as its cause"
    seeds = {ask.call: ask.seed for ask in history.asks}
    if len(set(seeds.values())) < len(seeds) - 1 or not all(0 <= seed < 2**31 for seed in seeds.values()):
        return "calls share a seed, or have one that servers refuse"
    return None


def reasons_are_true(history: History) -> str | None:
    result = history.verdict and history.verdict.result
    if history.winner or (
        result == "budget" and history.limited and any(limits.budget for limits in history.all_limits)
    ):
        return None
    if result == "deadline" and (history.overdue or any(made is None for _, made in history.jobs)):
        return None
    if result == "vetoed" and history.scenario.settings.veto:
        return None
    if history.overdue:
        return f"the deadline cut it short, yet it ended {result_of(history)}"
    votes = [hearing for (_, phase), hearing in history.hearings.items() if phase == "vote"]
    if result == "too_few_ballots" and votes and not any(hearing.silent for hearing in votes):
        return "it ended for too few ballots, although no seat ran out of attempts"
    if result in ("split", "too_few_ballots", "low_confidence", "invalid") or (
        result == "unstable" and history.scenario.settings.stable > 1
    ):
        return None
    return f"it ended {result_of(history)}, which did not happen"


RECORD = (
    Conditional("S5", faults_are_reported),
    Conditional("S5", retries_are_fair),
    Conditional("S6", costs_are_reported),
    Invariant("L1", reasons_are_true),
)


def digests_are_true(history: History) -> str | None:
    """Each value of the round before, with its count and a few of its own backers' reasons, cut short."""
    settings = history.scenario.settings
    for ask in history.asks:
        call = ask.call
        if call.phase != "vote" or call.round == 1 or call.attempt > 1:
            continue
        before = history.hearing(call.round - 1)
        ballots, counts = before.ballots.values(), Counter(before.keys())
        keys = {ballot.value: ballot.key for ballot in ballots}
        if sorted((keys.get(peer.value_json, ""), peer.ballots) for peer in ask.peers) != sorted(counts.items()):
            return f"the digest for {call.seat} is not a count of round {call.round - 1}"
        shared = [ballot for ballot in ballots if ballot.call.seat not in history.limits.private]
        for peer in ask.peers:
            given = {b.reason[:280] for b in shared if b.key == keys[peer.value_json] and b.reason}
            if not set(peer.reasons) <= given or len(set(peer.reasons)) != min(len(given), 3, 12 // len(counts)):
                return f"the digest for {call.seat} holds the wrong reasons for {peer.value_json}"
        if (ask.brief.get("object_to_leader") is True) != (max(counts.values(), default=0) >= settings.quorum):
            return f"{call.seat} is asked to object if, and only if, the round before had a quorum"
    return None


def winners_are_described(history: History) -> str | None:
    winner, settings = history.winner, history.scenario.settings
    if winner is None or history.verdict is None:
        return None
    hearing, sealed = history.hearing(winner.round), history.hearing(1).keys()
    counts = Counter(hearing.keys())
    if list(history.verdict.tally.items()) != sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        return f"the tally is {history.verdict.tally}, and the ballots were {dict(counts)}"
    if winner.rule not in ("quorum", "commitment", settings.rule.name):
        return f"it was decided by {winner.rule!r}, which is not its rule"
    first = history.hearing(1).ballots
    steady = [seat for seat, it in hearing.ballots.items() if seat in first and it.key == first[seat].key == winner.key]
    withstands = {"lottery": 0, "median": (counts.total() - 1) // 2}.get(winner.rule, max(0, len(steady) - 1))
    if history.verdict.details.get("fallback"):
        withstands = 0
    if settings.estimate and settings.rule.quorum_decides and not settings.rule.draws and winner.round > 1:
        withstands = min(settings.tolerate, (len(sealed) - 1) // 2)
    is_briefed = history.scenario.protocol.name in ("econ", "deliberation")
    if is_briefed:
        withstands = 0
    if (winner.withstands, winner.briefed) != (withstands, is_briefed):
        return f"it claims to withstand {winner.withstands} liars, and withstands {withstands}"
    saw_others = any(ask.peers for ask in history.asks if ask.call.round <= winner.round)
    herded = saw_others and winner.rule not in ("lottery", "median") and sealed.count(winner.key) <= settings.tolerate
    return None if winner.herded is herded or not sealed else f"herded is {winner.herded}"


def undecided_is_explained(history: History) -> str | None:
    """With no limit in the way, the reason and the tally are those of the ballots."""
    settings, verdict = history.scenario.settings, history.verdict
    rounds = [Counter(hearing.keys()) for (_, phase), hearing in history.hearings.items() if phase == "vote"]
    if verdict is None or history.winner or history.limited:
        return None
    last = next((counts for counts in reversed(rounds) if counts), Counter[str]())
    sealed = rounds[:1] if settings.estimate or settings.rule.draws else []  # These may fall back on it.
    if verdict.tally not in (last, *sealed):
        return f"the tally is {verdict.tally}, which is not that of the last ballots"
    if settings.estimate or settings.rule.name not in ("quorum", "plurality") or not rounds:
        return None
    wavered = settings.stable > 1 and any(max(counts.values(), default=0) >= settings.quorum for counts in rounds)
    due = "too_few_ballots" if rounds[-1].total() < settings.quorum else "unstable" if wavered else "split"
    if verdict.result != due and len(set(settings.seats) - history.retired) >= settings.quorum:
        return f"it ended {result_of(history)}, and not as {due}"
    return None


def rules_decide_when_they_can(history: History) -> str | None:
    """On a last round that was heard in full."""
    settings, last = history.scenario.settings, max((n for n, phase in history.hearings if phase == "vote"), default=1)
    n, f, name = len(settings.seats), settings.tolerate, settings.rule.name
    if history.winner or history.limited or history.retired or any(made is None for _, made in history.jobs):
        return None
    top, second, *_ = *sorted(Counter(history.hearing(last).keys()).values(), reverse=True), 0, 0
    if name == "plurality" and not settings.estimate and top > max(second, f):
        return f"a sole leader had {top} ballots, yet it ended {result_of(history)}"
    if name == "lottery" and n - len(history.hearing(1).silent) >= n - f:
        return f"the lottery could have had its {n - f} ballots, yet it ended {result_of(history)}"
    return None


def asks_no_more_than_it_needs(history: History) -> str | None:
    """A round stops at its quorum, and the last also once that is out of reach. Staged, it opens no spare call."""
    settings = history.scenario.settings
    if settings.wait_for_all or not settings.rule.quorum_decides or not history.open:
        return None
    call = next(iter(history.open))
    if call.phase != "vote" or call.round < settings.stable:
        return None
    hearing = history.hearing(call.round)
    top = max(Counter(hearing.keys()).values(), default=0)
    counted_on = sum(call.seat not in hearing.slow for call in history.open)
    if settings.staged and history.new_asks and top < settings.quorum < top + counted_on and counted_on > 1:
        return f"{counted_on} calls are open, and {settings.quorum - top} could make a quorum"
    unheard = set(settings.seats) - {*hearing.ballots, *hearing.silent}
    if (
        not settings.staged
        and not history.limits.budget
        and (unasked := unheard - {call.seat for call in history.open})
    ):
        return f"{min(unasked)} is kept waiting, although the council is not staged"
    if (
        not history.limits.budget
        and unheard - {call.seat for call in history.open} - history.suspects
        and top + len(history.open) < settings.quorum
    ):
        return "too few calls are open to make a quorum"
    is_last = call.round == settings.rounds and settings.rule.name == "quorum" and not settings.estimate
    if is_last and top + len(unheard) < settings.quorum <= len(hearing.ballots):
        return "the machine waits for a quorum that is out of reach"
    if call.round == settings.rounds == 1 and _is_foregone(history, hearing.keys(), len(unheard)):
        return "the machine waits for ballots that cannot change its rule's result"
    return None


def _is_foregone(history: History, keys: list[str], unheard: int) -> bool:
    settings = history.scenario.settings
    top, second, *_ = *sorted(Counter(keys).values(), reverse=True), 0, 0
    enough, name = len(settings.seats) - settings.tolerate, settings.rule.name
    if name in ("median", "lottery") and len(keys) + unheard < enough:
        return top + unheard < settings.quorum
    if name == "median" and len(keys) >= enough:
        ranked, middle = sorted(map(float, keys)), (len(keys) + unheard - 1) // 2
        return ([-inf] * unheard + ranked)[middle] == (ranked + [inf] * unheard)[middle]
    return name == "plurality" and not settings.estimate and top > max(second + unheard, settings.tolerate)


def budget_is_used(opening: int, fewest: int, history: History) -> str | None:
    """A budget of calls must pay for the `opening` poll before any starts, and is spent while `fewest` are left."""
    budget = history.limits.budget
    if len(history.all_limits) > 1 or budget is None or budget.calls is None or budget != Budget(calls=budget.calls):
        return None
    left = budget.calls - len(history.asks)
    if history.verdict and history.verdict.result == "budget" and left >= fewest:
        return f"it gave up with {left} calls left"
    if bool(history.asks) != (budget.calls >= opening):
        return (
            f"{len(history.asks)} calls were started on a budget of {budget.calls}, and the first poll needs {opening}"
        )
    return None


def thrift(opening: int, fewest: int) -> Invariant:
    return Conditional("L2", partial(budget_is_used, opening, fewest))


# For rounds of phase "vote" that end in the rule.
RULING = (
    Conditional("S2", winners_are_described),
    Conditional("L2", rules_decide_when_they_can),
)
# For those of the plain vote's loop, which show a digest and stop early.
ROUNDS = (
    Conditional("S4", digests_are_true),
    Conditional("L2", asks_no_more_than_it_needs, every_step=True),
)
EXPLAINED = Conditional("L2", undecided_is_explained)
