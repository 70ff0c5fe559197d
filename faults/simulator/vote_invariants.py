"""S2, S3, L2 and L3, for the rounds of phase "vote". Each recounts the ballots in the plainest way."""

from fractions import Fraction

from consensus.faults.simulator.claim_invariants import WITHSTANDS
from consensus.faults.simulator.history import Hearing, History
from consensus.faults.simulator.invariants import Conditional, result_of
from consensus.machine.verdict import Winner


def _by_votes(history: History, winner: Winner) -> bool:
    settings = history.settings
    return winner.rule in ("quorum", "plurality") or not (settings.estimate or settings.rule.draws)


def is_backed(history: History) -> bool:
    """S2's statement, without its condition."""
    winner = history.winner
    return winner is None or any(ballot.key == winner.key for ballot in history.honest_ballots(winner.round))


def is_in_range(history: History) -> bool:
    """S3's statement, without its condition."""
    if history.winner is None:
        return True
    honest = [Fraction(ballot.key) for ballot in history.honest_ballots(1)]
    return bool(honest) and min(honest) <= Fraction(history.winner.key) <= max(honest)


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
    winner = history.winner
    if winner is None:
        return None
    hearing = history.hearing(winner.round)
    written = hearing.ballots.get(winner.author)
    if written is None or (written.key, written.value) != (winner.key, winner.value):
        return f"{winner.author} did not write the decided value in round {winner.round}"
    support = hearing.keys().count(winner.key)
    if support != winner.support:
        return f"a support of {winner.support} is claimed for {support} ballots"
    match winner.rule:
        case "quorum":
            return _has_its_quorums(history, winner)
        case "plurality":
            return _is_sole_leader(history, winner)
        case "median":
            return _has_enough_ballots(history, winner) or _is_lower_median(history, winner)
        case "lottery":
            return _has_enough_ballots(history, winner) or _was_drawn(history, winner)
    return None


def _has_its_quorums(history: History, winner: Winner) -> str | None:
    settings = history.settings
    for number in range(winner.round - settings.stable + 1, winner.round + 1):
        if history.hearing(number).keys().count(winner.key) < settings.quorum:
            return f"{winner.key} was decided without a quorum in round {number}"
    return None


def _is_sole_leader(history: History, winner: Winner) -> str | None:
    tolerate = history.settings.tolerate
    rivals = [count for key, count in history.hearing(winner.round).counts().items() if key != winner.key]
    if winner.support <= max([tolerate, *rivals]):
        return f"{winner.key} was decided, but is not the sole leader with over {tolerate} ballots"
    return None


def _has_enough_ballots(history: History, winner: Winner) -> str | None:
    settings = history.settings
    heard = len(history.hearing(winner.round).ballots)
    needed = len(settings.seats) - settings.tolerate
    if heard < needed and winner.support < settings.quorum:
        return f"the {winner.rule} was taken of {heard} ballots, and needs {needed}"
    return None


def _is_lower_median(history: History, winner: Winner) -> str | None:
    ranked = sorted(history.hearing(winner.round).keys(), key=Fraction)
    return None if winner.key == ranked[(len(ranked) - 1) // 2] else f"{winner.key} is not the lower median"


def _was_drawn(history: History, winner: Winner) -> str | None:
    if winner.round != 1:
        return "the lottery was not drawn among the sealed ballots"
    if not history.jobs:
        return None
    _, draw = history.jobs_named("draw")[0]
    ballots = history.hearing(1).ballots
    tickets = [ballots[seat].key for seat in history.settings.seats if seat in ballots]
    if tickets[int(draw or 0) % len(tickets)] != winner.key:
        return f"the lottery gave {winner.key}, which is not on the ballot that was drawn"
    return None


def honest_range(history: History) -> str | None:
    winner, settings = history.winner, history.settings
    if winner is None or not settings.estimate or settings.rule.draws:
        return None
    sealed = history.hearing(1)
    faulty = history.faulty(1) | (sealed.failures.keys() - sealed.ballots.keys())
    liars = len(history.scenario.liars)
    is_large = len(settings.seats) > 3 * settings.tolerate  # Then failures need not count against f.
    is_tolerable = len(faulty) <= settings.tolerate or (is_large and liars <= settings.tolerate)
    if not is_tolerable and liars > winner.withstands:
        return None
    history.notes.append("claim S3")
    return None if is_in_range(history) else f"{winner.key} was decided, outside the honest seats' sealed values"


def _in_safe_interval(history: History, key: str) -> bool:
    settings = history.settings
    if not settings.estimate or settings.rule.draws:
        return True
    sealed = sorted(map(Fraction, history.hearing(1).keys()))
    k = min(settings.tolerate, (len(sealed) - 1) // 2)
    return bool(sealed) and sealed[k] <= Fraction(key) <= sealed[-1 - k]


def last_round(history: History) -> int:
    return max(history.rounds(), default=1)


def unanimity(history: History) -> str | None:
    """A seat that was never heard counts as agreeing: the machine cannot know that it would not have."""
    winner, settings = history.winner, history.settings
    if history.limited:
        return None
    last = last_round(history)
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
    winner, settings = history.winner, history.settings
    if history.limited or len(set(settings.seats) - history.retired) < settings.quorum:
        return None  # No later round could reach a quorum.
    if winner is not None and winner.rule == "quorum":
        dawdled = winner.support > settings.quorum and not settings.wait_for_all
        return "the machine waited for ballots after a quorum" if dawdled else None
    last = last_round(history)
    if last == settings.rounds or _may_stop_early(history, last):
        return None
    return f"the machine stopped in round {last} of {settings.rounds}, {result_of(history)}"


def _may_stop_early(history: History, last: int) -> bool:
    settings = history.settings
    hearing = history.hearing(last)
    if hearing.top() >= settings.quorum:
        return settings.estimate and last > 1  # The quorum is outside the safe interval.
    if not history.complete(last):
        return False
    if last == 1:
        return settings.estimate and len(hearing.silent) > settings.tolerate
    return _keys_by_seat(hearing) == _keys_by_seat(history.hearing(last - 1))


def _keys_by_seat(hearing: Hearing) -> dict[str, str]:
    return {seat: ballot.key for seat, ballot in hearing.ballots.items()}


def estimates_are_decided(history: History) -> str | None:
    settings = history.settings
    if settings.rule.name not in ("median", "lottery") or not settings.estimate:
        return None
    if any(result is None for _, result in history.jobs_named("draw")):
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
    phase = _deciding_phase(history)
    held = {ballot.key for number in history.rounds(phase) for ballot in history.honest_ballots(number, phase)}
    faulty = set(history.scenario.liars).union(*(hearing.silent for hearing in history.hearings.values()))
    if history.limited or history.has_failed_job or len(held) > 1 or len(faulty) > history.settings.tolerate:
        return None
    history.notes.append("claim L2")
    if history.winner is None or held - {history.winner.key}:
        return f"the honest seats agreed throughout, yet it ended {result_of(history)}"
    return None


# What a protocol with a script of its own can name in `claims`.
CLAIMS = {
    "S2": Conditional("S2", claimed_backing),
    "S3": Conditional("S3", honest_range),
    "L2": Conditional("L2", claimed_unanimity),
    "L3": Conditional("L3", estimates_are_decided),
}
