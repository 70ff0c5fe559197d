"""G2 when seats propose again after a veto. Each vote is checked by itself, and then against those before it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby

from consensus.faults.features.deliberation.checked import agenda
from consensus.faults.simulator.history import Hearing, History
from consensus.faults.simulator.invariants import Conditional, Invariant
from consensus.faults.simulator.veto_invariants import (
    refusals_are_final,
    results_have_consent,
    veto_of,
    veto_seats_are_awaited,
    vetoes_are_named,
)

Rounds = dict[int, Hearing]


def _ballot(hearing: Hearing) -> list[str]:
    return [proposal["key"] for proposal in hearing.brief["proposals"]]


def _votes(history: History) -> list[Rounds]:
    """A veto takes something off the ballot, so the rounds of one vote are those that have the same one."""
    rounds = history.rounds().items()
    return [dict(group) for _, group in groupby(rounds, key=lambda numbered: _ballot(numbered[1]))]


def _in_the_latest_vote(check: Callable[[str, History], str | None], history: History) -> str | None:
    view = copy.copy(history)
    votes = _votes(history)
    view.hearings = {(number, "vote"): hearing for vote in votes[-1:] for number, hearing in vote.items()}
    if len(votes) > 1:  # Then no veto seat may be silent.
        settings = replace(history.settings, veto=replace(veto_of(history), silent=0))
        view.scenario = replace(history.scenario, settings=settings)
    return check("vote", view)


def _passed_over(history: History, vote: Rounds) -> set[str]:
    veto = veto_of(history)
    refused = set()
    for hearing in vote.values():
        chosen = {hearing.ballots[seat].key for seat in veto.seats if seat in hearing.ballots}
        has_declined = any(map(hearing.declined, veto.seats))
        needing_consent = [key for key in _ballot(hearing) if not veto.keys or key in veto.keys]
        refused |= {key for key in needing_consent if has_declined or chosen - {key}}
    return refused


def what_was_refused_never_returns(history: History) -> str | None:
    refused = set[str]()
    for vote in _votes(history):
        opening = next(iter(vote.values()))
        if back := refused.intersection(_ballot(opening)):
            return f"{min(back)} is on the ballot again, although a veto seat passed it over"
        refused |= _passed_over(history, vote)
    return None


def a_further_vote_is_bounded_and_real(history: History) -> str | None:
    """It is won by ballots and never by a fallback, in a round that it held."""
    votes = _votes(history)
    if len(votes) < 2:
        return None
    history.notes += ["claim G2", "vote after a veto"]
    if len(votes) > 1 + agenda(history)["revisions"]:
        return f"{len(votes)} votes were held"
    winner = history.winner
    if winner is None:
        return None if history.outcome.result == "vetoed" else f"after a veto it ended as {history.outcome.result}"
    if winner.rule == "fallback" or winner.round not in votes[-1]:
        return f"after a veto, {winner.key} was decided by {winner.rule} in round {winner.round}"
    return None


UNDER_VETO: tuple[Invariant, ...] = (
    Conditional("G2", partial(_in_the_latest_vote, results_have_consent)),
    Conditional("G2", partial(_in_the_latest_vote, refusals_are_final), every_step=True),
    Conditional("G2", partial(veto_seats_are_awaited, "vote"), every_step=True),
    Conditional("G2", vetoes_are_named),
    Conditional("G2", what_was_refused_never_returns),
    Conditional("G2", a_further_vote_is_bounded_and_real),
)
