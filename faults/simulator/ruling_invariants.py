"""That a vote's outcome describes its ballots. These are for the built-in rules, since an app's own may differ."""

from collections import Counter
from fractions import Fraction

from consensus.faults.simulator.history import History, top_two
from consensus.faults.simulator.invariants import Conditional, result_of
from consensus.faults.simulator.vote_invariants import last_round
from consensus.machine.verdict import Winner


def winners_are_described(history: History) -> str | None:
    winner = history.winner
    if winner is None:
        return None
    counts = history.hearing(winner.round).counts()
    most_first = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    if list(history.outcome.tally.items()) != most_first:
        return f"the tally is {history.outcome.tally}, and the ballots were {dict(counts)}"
    if winner.rule not in ("quorum", "commitment", history.settings.rule.name):
        return f"it was decided by {winner.rule!r}, which is not its rule"
    return None


def withstands_is_exact(history: History) -> str | None:
    winner = history.winner
    if winner is None:
        return None
    is_briefed = history.scenario.protocol.name in ("econ", "deliberation")
    due = 0 if is_briefed else _liars_withstood(history, winner)
    if (winner.withstands, winner.briefed) != (due, is_briefed):
        return f"it claims to withstand {winner.withstands} liars, and withstands {due}"
    return None


def _liars_withstood(history: History, winner: Winner) -> int:
    settings = history.settings
    sealed = history.hearing(1).ballots
    deciding = history.hearing(winner.round).ballots
    if settings.estimate and settings.rule.quorum_decides and not settings.rule.draws and winner.round > 1:
        return min(settings.tolerate, (len(sealed) - 1) // 2)
    if winner.rule == "lottery" or history.outcome.details.get("fallback"):
        return 0
    if winner.rule == "median":
        return (len(deciding) - 1) // 2
    if settings.estimate and not settings.rule.quorum_decides:
        gaps = [Fraction(ballot.key) - Fraction(winner.key) for ballot in deciding.values()]
        return len(gaps) - max(len([gap for gap in gaps if gap < 0]), len([gap for gap in gaps if gap > 0])) - 1
    steady = [seat for seat in deciding.keys() & sealed.keys() if deciding[seat].key == sealed[seat].key == winner.key]
    return max(0, len(steady) - 1)


def herding_is_declared(history: History) -> str | None:
    winner = history.winner
    sealed = history.hearing(1).keys()
    if winner is None or not sealed:
        return None
    saw_others = any(ask.peers for ask in history.asks if ask.call.round <= winner.round)
    is_counted = winner.rule not in ("lottery", "median")
    is_herded = saw_others and is_counted and sealed.count(winner.key) <= history.settings.tolerate
    return None if winner.herded is is_herded else f"herded is {winner.herded}"


def rules_decide_when_they_can(history: History) -> str | None:
    """On a last round that was heard in full."""
    settings = history.settings
    if history.winner or history.limited or history.retired or history.has_failed_job:
        return None
    if settings.rule.name == "plurality" and not settings.estimate:
        top, second = top_two(history.hearing(last_round(history)).counts().values())
        if top > max(second, settings.tolerate):
            return f"a sole leader had {top} ballots, yet it ended {result_of(history)}"
    if settings.rule.name == "lottery" and len(history.hearing(1).silent) <= settings.tolerate:
        enough = len(settings.seats) - settings.tolerate
        return f"the lottery could have had its {enough} ballots, yet it ended {result_of(history)}"
    return None


def undecided_has_the_last_tally(history: History) -> str | None:
    if history.winner or history.limited:
        return None
    tallies = [hearing.counts() for hearing in history.rounds().values()]
    with_ballots = [tally for tally in tallies if tally]
    allowed = with_ballots[-1:] or [Counter()]
    if history.settings.estimate or history.settings.rule.draws:  # These may fall back on the sealed round.
        allowed += tallies[:1]
    tally = history.outcome.tally
    return None if tally in allowed else f"the tally is {tally}, which is not that of the last ballots"


def undecided_has_the_right_reason(history: History) -> str | None:
    settings = history.settings
    rounds = list(history.rounds().values())
    if history.winner or history.limited or not rounds:
        return None
    if settings.estimate or settings.rule.name not in ("quorum", "plurality"):
        return None
    if len(set(settings.seats) - history.retired) < settings.quorum:
        return None
    if len(rounds[-1].ballots) < settings.quorum:
        due = "too_few_ballots"
    elif settings.stable > 1 and any(hearing.top() >= settings.quorum for hearing in rounds):
        due = "unstable"
    else:
        due = "split"
    return None if history.outcome.result == due else f"it ended {result_of(history)}, and not as {due}"


# For rounds of phase "vote" that end in the rule.
RULING = (
    Conditional("S2", winners_are_described),
    Conditional("S2", withstands_is_exact),
    Conditional("S2", herding_is_declared),
    Conditional("L2", rules_decide_when_they_can),
)
EXPLAINED = (Conditional("L2", undecided_has_the_last_tally), Conditional("L2", undecided_has_the_right_reason))
