"""A turn has two steps: whether and how to act, and then what to say. Each is viewed as a decision of its own."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import permutations

from consensus.faults.simulator.claim_invariants import are_too_few
from consensus.faults.simulator.history import Hearing, History
from consensus.faults.simulator.invariants import Invariant
from consensus.faults.simulator.scenario import Scenario
from consensus.faults.simulator.vote_invariants import earned
from consensus.machine.rules import Plurality
from consensus.machine.verdict import Winner
from consensus.protocols.text.script import DRAFT
from consensus.protocols.tool_calls.script import ACT, NO_TOOL

ORDERS = list(permutations((1, 2, 3)))  # The amounts of three payments.

View = Callable[[History], History | None]


def is_prose(scenario: Scenario) -> bool:
    return bool(scenario.protocol.describe()["prose"])


def _acts(history: History) -> bool | None:
    """`None` if the first step gave no result."""
    return history.verdict.details.get("acts") if history.verdict else None


def applied_to(step: View, invariants: Iterable[Invariant]) -> list[Invariant]:
    return [invariant._replace(check=partial(_check_step, step, invariant.check)) for invariant in invariants]


def _check_step(step: View, check: Callable[[History], str | None], history: History) -> str | None:
    view = step(history)
    return None if view is None else check(view)


def acting(history: History) -> History:
    """The first step, as a plain vote."""
    rounds = history.rounds(ACT)
    view = copy.copy(history)
    view.hearings = {(number, "vote"): hearing for number, hearing in rounds.items()}
    if _acts(history) is False:
        last = max(number for number, hearing in rounds.items() if NO_TOOL in hearing.counts())
        no_tool = Winner(key=NO_TOOL, value="", author="", round=last, rule="", support=0, withstands=0)
        view.verdict = replace(history.outcome, result=no_tool)
    return view


def saying(history: History) -> History | None:
    """The second step, with the replies of the first where they stand in for its sealed round."""
    if _acts(history) is not False:
        return None
    view = copy.copy(history)
    view.hearings = {(number, phase): hearing for (number, phase), hearing in history.hearings.items() if phase != ACT}
    first = (1, DRAFT if is_prose(history.scenario) else "vote")
    if (2, ACT) not in history.hearings and first not in view.hearings:
        view.hearings = {first: _reused_replies(history), **view.hearings}
    return view


def _reused_replies(history: History) -> Hearing:
    sealed = history.hearing(1, ACT)
    ballots = {}
    for seat, ballot in sealed.ballots.items():
        if ballot.key == NO_TOOL:
            said = json.loads(ballot.value)
            ballots[seat] = replace(ballot, key=said["key"], value=said["answer"])
    skipped = history.suspects - sealed.asks.keys()
    silent = history.scenario.seats.keys() - skipped - ballots.keys()
    return Hearing(silent, ballots=ballots)


def first_tally_is_kept(history: History) -> str | None:
    if _acts(history) is False and not history.outcome.details["act_tally"][NO_TOOL]:
        return "the first step's tally is lost"
    return None


def acts_as_agreed(history: History) -> str | None:
    """A call needs the ballots that its rule asks for, and so does leaving every tool alone."""
    acts = _acts(history)
    if acts is False:
        return _left_alone_as_agreed(history)
    winner = history.winner
    if acts:
        history.notes.append("turn acts")
        is_true = winner is not None and winner.key != NO_TOOL
    else:
        is_true = winner is None
    if not is_true or any(phase != ACT for _, phase in history.hearings):
        return "the turn is wrong about whether a tool is to run"
    return earned(acting(history))


def _left_alone_as_agreed(history: History) -> str | None:
    settings = history.settings
    afresh = (1, DRAFT) in history.hearings or (1, "vote") in history.hearings
    history.notes.append("turn asks afresh" if afresh else "turn reuses its replies")
    if afresh and (2, ACT) not in history.hearings and not history.limited:
        return "the seats were asked again for what their sealed replies held"
    needed = settings.tolerate + 1 if isinstance(settings.rule, Plurality) else settings.quorum
    most = max(hearing.keys().count(NO_TOOL) for hearing in history.rounds(ACT).values())
    return None if most >= needed else f"no tool was called on only {most} ballots"


def _amounts(value: str) -> tuple[int, ...]:
    return tuple(call["arguments"]["amount"] for call in json.loads(value)["tool_calls"])


def order_is_voted_on(history: History) -> str | None:
    """Only a seat that wrote the calls in the decided order counts as their backer."""
    winner = history.winner
    if winner is None or not _acts(history):
        written = {_amounts(ballot.value) for ballot in history.hearing(1, ACT).ballots.values()}
        if len(written.intersection(ORDERS)) > 1:
            history.notes.append("turn order splits")
        return None
    orders = [_amounts(ballot.value) for ballot in history.hearing(winner.round, ACT).ballots.values()]
    writers = orders.count(_amounts(winner.value))
    if winner.support == writers and winner.withstands < writers:
        return None
    return f"{writers} seats wrote the decided order, yet it has {winner.support} and withstands {winner.withstands}"


def _as_written(value: str) -> str:
    return str(json.loads(value)["tool_calls"])


def order_is_no_liars(history: History) -> str | None:
    """Where any order will do: more than f seats wrote the decided one, or else none could, and the outcome says so."""
    winner, settings = history.winner, history.settings
    if winner is None or not _acts(history):
        return None
    hearing = history.hearing(winner.round, ACT)
    orders = Counter(_as_written(ballot.value) for ballot in hearing.ballots.values() if ballot.key == winner.key)
    if history.outcome.details.get("order_agreed", True):
        backers = orders[_as_written(winner.value)]
        return None if backers > settings.tolerate else f"only {backers} seats wrote the calls in the decided order"
    history.notes.append("turn order not agreed")
    unheard = 0 if history.limited else len(hearing.unheard(settings.seats))
    return None if are_too_few(max(orders.values()) + unheard, history) else "an order could have been agreed"
