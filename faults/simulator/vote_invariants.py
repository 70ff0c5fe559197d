"""S2, S3, L2 and L3, for the rounds of phase "vote". Each recounts the ballots in the plainest way."""

from collections import Counter
from fractions import Fraction

from consensus.faults.simulator.claim_invariants import WITHSTANDS
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional, result_of
from consensus.machine.verdict import Winner


def _by_votes(history: History, winner: Winner) -> bool:
    settings = history.scenario.settings
    return winner.rule in ("quorum", "plurality") or not (settings.estimate or settings.rule.draws)


def is_backed(history: History) -> bool:
    """S2's statement, without its condition."""
    winner = history.winner
    return winner is None or any(ballot.key == winner.key for ballot in history.honest_ballots(winner.round))


def is_in_range(history: History) -> bool:
    """S3's statement, without its condition."""
    winner, honest = history.winner, [Fraction(ballot.key) for ballot in history.honest_ballots(1)]
    return winner is None or (bool(honest) and min(honest) <= Fraction(winner.key) <= max(honest))


def honest_backing(history: History) -> str | None:
    winner, scenario = history.winner, history.scenario
    if winner is None or not _by_votes(history, winner):
        return None
    if len(scenario.liars) > max(scenario.settings.tolerate, winner.withstands):
        return None
    history.notes.append("claim S2")
    return None if is_backed(history) else f"{winner.key} was decided, but no honest seat voted for it"


def earned(history: History) -> str | None:
    """Whoever lies, the winner must have the ballots that its rule asks for."""
    winner, settings = history.winner, history.scenario.settings
    if winner is None:
        return None
    hearing = history.hearing(winner.round)
    keys, n, f = hearing.keys(), len(settings.seats), settings.tolerate
    support, written = keys.count(winner.key), hearing.ballots.get(winner.author)
    if written is None or (written.key, written.value) != (winner.key, winner.value):
        return f"{winner.author} did not write the decided value in round {winner.round}"
    if support != winner.support:
        return f"a support of {winner.support} is claimed for {support} ballots"
    if winner.rule == "quorum":
        for number in range(winner.round - settings.stable + 1, winner.round + 1):
            if history.hearing(number).keys().count(winner.key) < settings.quorum:
                return f"{winner.key} was decided without a quorum in round {number}"
    elif winner.rule == "plurality":
        if support <= max([f, *(keys.count(key) for key in keys if key != winner.key)]):
            return f"{winner.key} was decided, but is not the sole leader with over {f} ballots"
    elif winner.rule in ("median", "lottery"):
        if len(keys) < n - f and support < settings.quorum:
            return f"the {winner.rule} was taken of {len(keys)} ballots, and needs {n - f}"
        if winner.rule == "median" and winner.key != sorted(keys, key=Fraction)[(len(keys) - 1) // 2]:
            return f"{winner.key} is not the lower median"
        if winner.rule == "lottery" and winner.round != 1:
            return "the lottery was not drawn among the sealed ballots"
        if winner.rule == "lottery" and history.jobs:
            draw = int(next(result for job, result in history.jobs if job.call.phase == "draw") or 0)
            holders = [seat for seat in settings.seats if seat in hearing.ballots]
            if hearing.ballots[holders[draw % len(holders)]].key != winner.key:
                return f"the lottery gave {winner.key}, which is not on the ballot that was drawn"
    return None


def honest_range(history: History) -> str | None:
    winner, scenario = history.winner, history.scenario
    settings, liars = scenario.settings, len(scenario.liars)
    if winner is None or not settings.estimate or settings.rule.draws:
        return None
    f, sealed = settings.tolerate, history.hearing(1)
    faulty = history.faulty(1) | (sealed.failures.keys() - sealed.ballots.keys())
    if len(faulty) <= f or (len(settings.seats) > 3 * f and liars <= f) or liars <= winner.withstands:
        history.notes.append("claim S3")
        if not is_in_range(history):
            return f"{winner.key} was decided, outside the honest seats' sealed values"
    return None


def _in_safe_interval(history: History, key: str) -> bool:
    settings = history.scenario.settings
    if not settings.estimate or settings.rule.draws:
        return True
    sealed = sorted(map(Fraction, history.hearing(1).keys()))
    k = min(settings.tolerate, (len(sealed) - 1) // 2)
    return bool(sealed) and sealed[k] <= Fraction(key) <= sealed[-1 - k]


def _last_round(history: History) -> int:
    return max((number for number, phase in history.hearings if phase == "vote"), default=1)


def unanimity(history: History) -> str | None:
    """A seat that was never heard counts as agreeing: the machine cannot know that it would not have."""
    settings, winner, last = history.scenario.settings, history.winner, _last_round(history)
    if history.limited:
        return None
    for end in range(settings.stable, last + 1):
        run = range(end - settings.stable + 1, end + 1)
        faulty = set().union(*map(history.faulty, run))
        held = {ballot.key for number in run for ballot in history.honest_ballots(number)}
        if len(faulty) > settings.tolerate or len(held) > 1:
            continue
        if end > 1 and not all(_in_safe_interval(history, key) for key in held):
            continue
        history.notes.append("claim L2")
        if winner is None or winner.key not in held or last > end:
            return f"the honest seats agreed up to round {end}, yet round {last} ended {result_of(history)}"
    return None


def persistence(history: History) -> str | None:
    """The honest seats get every round in which they might agree, and a quorum is not kept waiting."""
    settings, winner, last = history.scenario.settings, history.winner, _last_round(history)
    if history.limited or len(set(settings.seats) - history.retired) < settings.quorum:
        return None  # No later round could reach a quorum.
    if winner is not None and winner.rule == "quorum":
        dawdled = winner.support > settings.quorum and not settings.wait_for_all
        return "the machine waited for ballots after a quorum" if dawdled else None
    hearing = history.hearing(last)
    top = max(Counter(hearing.keys()).values(), default=0)
    if last == settings.rounds or (settings.estimate and last > 1 and top >= settings.quorum):
        return None
    if top < settings.quorum and history.complete(last):
        if settings.estimate and last == 1 and len(hearing.silent) > settings.tolerate:
            return None
        now, before = (
            {seat: ballot.key for seat, ballot in history.hearing(number).ballots.items()}
            for number in (last, last - 1)
        )
        if last > 1 and now == before:
            return None
    return f"the machine stopped in round {last} of {settings.rounds}, {result_of(history)}"


def estimates_are_decided(history: History) -> str | None:
    settings = history.scenario.settings
    if settings.rule.name not in ("median", "lottery") or not settings.estimate:
        return None
    if any(job.call.phase == "draw" and result is None for job, result in history.jobs):
        return None
    complete = history.complete(1) and not settings.rule.draws
    if len(history.faulty(1)) > settings.tolerate or (history.limited and not complete):
        return None
    history.notes.append("claim L3")
    return None if history.winner else f"an estimate was left {result_of(history)}"


VOTE = (
    Conditional("S2", honest_backing),
    Conditional("S2", earned),
    WITHSTANDS,
    Conditional("S3", honest_range),
    Conditional("L2", unanimity),
    Conditional("L2", persistence),
    Conditional("L3", estimates_are_decided),
)


def _deciding_phase(history: History) -> str:
    phases = [phase for _, phase in history.hearings]
    return "vote" if "vote" in phases or not phases else phases[-1]


def claimed_backing(history: History) -> str | None:
    winner, scenario = history.winner, history.scenario
    if winner is None or len(scenario.liars) > max(scenario.settings.tolerate, winner.withstands):
        return None
    if winner.rule == scenario.settings.rule.name and not _by_votes(history, winner):
        return None
    history.notes.append("claim S2")
    honest = history.honest_ballots(winner.round, _deciding_phase(history))
    backed = any(ballot.key == winner.key for ballot in honest)
    return None if backed else f"{winner.key} was decided, but no honest seat voted for it in round {winner.round}"


def claimed_unanimity(history: History) -> str | None:
    """Weaker than `unanimity`, since it knows nothing of the rounds: the honest seats agree in all of them."""
    scenario, winner, deciding = history.scenario, history.winner, _deciding_phase(history)
    held = {
        b.key for number, phase in history.hearings if phase == deciding for b in history.honest_ballots(number, phase)
    }
    faulty = set(scenario.liars).union(*(hearing.silent for hearing in history.hearings.values()))
    failed_job = any(result is None for _, result in history.jobs)
    if history.limited or failed_job or len(held) > 1 or len(faulty) > scenario.settings.tolerate:
        return None
    history.notes.append("claim L2")
    if winner is None or held - {winner.key}:
        return f"the honest seats agreed throughout, yet it ended {result_of(history)}"
    return None


# What a protocol with a script of its own can name in `claims`.
CLAIMS = {
    "S2": Conditional("S2", claimed_backing),
    "S3": Conditional("S3", honest_range),
    "L2": Conditional("L2", claimed_unanimity),
    "L3": Conditional("L3", estimates_are_decided),
}
