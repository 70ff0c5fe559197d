"""G2 when seats propose again after a veto. Each vote is checked by itself, and then against those before it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby, product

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


def _passed_over_by(history: History, seat: str, hearing: Hearing) -> set[str]:
    """The keys on the ballot that need the seat's consent, and that it refused."""
    veto = veto_of(history)
    keys = {key for key in _ballot(hearing) if not veto.keys or key in veto.keys}
    if seat in hearing.ballots:
        return keys - {hearing.ballots[seat].key}
    return keys if hearing.declined(seat) else set()


def what_was_refused_never_returns(history: History) -> str | None:
    refused = set[str]()
    for vote in _votes(history):
        opening = next(iter(vote.values()))
        if back := refused.intersection(_ballot(opening)):
            return f"{min(back)} is on the ballot again, although a veto seat passed it over"
        for seat, hearing in product(veto_of(history).seats, vote.values()):
            refused |= _passed_over_by(history, seat, hearing)
    return None


def no_seat_vetoes_its_way_to_its_own_value(history: History) -> str | None:
    """After a veto, whatever is on the ballot comes from the solver, or from a seat that has refused nothing."""
    *earlier, last = _votes(history) or [{}]
    if not earlier or history.winner is None:
        return None
    refusers = set()
    for hearing in (hearing for vote in earlier for hearing in vote.values()):
        refusers |= {seat for seat in veto_of(history).seats if _passed_over_by(history, seat, hearing)}
    on_the_ballot = {proposal["id"] for hearing in last.values() for proposal in hearing.brief["proposals"]}
    for proposal in history.outcome.details["proposals"]:
        if proposal["id"] in on_the_ballot and not proposal["solved"] and set(proposal["by"]) <= refusers:
            return f"{proposal['id']} was voted on, although only seats that vetoed another had proposed it"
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
    Conditional("G2", no_seat_vetoes_its_way_to_its_own_value),
    Conditional("G2", a_further_vote_is_bounded_and_real),
)
