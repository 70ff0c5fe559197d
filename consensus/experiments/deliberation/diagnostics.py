"""Where a trial lost its score: in what was said, in what was made of it, or in the choice of a plan."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from statistics import fmean
from typing import Any

from consensus.experiments.deliberation.conditions import Played
from consensus.experiments.deliberation.task import State, Task

STAGES = ("exchange", "integration", "reasoning")


def diagnose(task: Task, played: Played) -> dict[str, Any]:
    """A figure that does not apply to the trial is None."""
    said = played.said
    if not played.typed:
        said = {seat: _own_claims(task, seat, rows) for seat, rows in said.items()}
    figures: dict[str, Any] = dict.fromkeys(("stated", "invented", "agreement", "accuracy", *STAGES))
    figures["approximate"] = played.in_words
    if not played.complete:
        figures["stated"] = _share_stated(task, said)
    if not task.computable:
        return figures
    if not played.complete:
        figures["invented"] = _number_invented(task, said)
    beliefs = list(played.beliefs.values())
    if beliefs:
        figures["accuracy"] = fmean(_overlap(belief, task.truth) for belief in beliefs)
    if len(beliefs) > 1:
        figures["agreement"] = fmean(_overlap(*pair) for pair in combinations(beliefs, 2))
    return figures | _losses(task, played, said)


def _share_stated(task: Task, said: Mapping[str, State]) -> float:
    held = [(seat, fact, value) for seat, view in task.views.items() for fact, value in view.items()]
    stated = [fact for seat, fact, value in held if said.get(seat, {}).get(fact) == value]
    return len(stated) / len(held)


def _number_invented(task: Task, said: Mapping[str, State]) -> int:
    claims = [(seat, fact, value) for seat, rows in said.items() for fact, value in rows.items()]
    invented = [fact for seat, fact, value in claims if task.views[seat].get(fact, 0) != value]
    return len(invented)


def _losses(task: Task, played: Played, said: Mapping[str, State]) -> dict[str, float]:
    """The points lost in each of the `STAGES`."""
    # A deadlock has no one decider. It is put down to the first stage after which the seats' best plans differ.
    is_deadlock = played.plan is None and bool(played.beliefs)
    deciders = list(played.beliefs) if is_deadlock else [played.decider]
    heard: list[State]
    if played.complete:
        heard = [task.truth]
    elif played.typed:
        heard = [task.merge(said)]
    else:  # A decider needs nobody to tell it its own facts, unless it plans on the ledger alone.
        heard = [task.merge({**said, seat: task.views[seat]}) for seat in deciders]
    spoken = _common_score(task, heard)
    believed = _common_score(task, (played.beliefs.get(seat, {}) for seat in deciders))
    return {"exchange": 100 - spoken, "integration": spoken - believed, "reasoning": believed - task.score(played.plan)}


def _common_score(task: Task, states: Iterable[State]) -> float:
    first, *others = map(task.best, states)
    return task.score(first) if all(plan == first for plan in others) else 0.0


def _own_claims(task: Task, seat: str, rows: State) -> dict[str, int]:
    """In free text, a seat that repeats another's figure, or gives the true total, claims no part of its own."""
    others = [task.truth, *task.views.values()]
    return {
        fact: value
        for fact, value in rows.items()
        if task.views[seat].get(fact) == value or all(state.get(fact) != value for state in others)
    }


def _overlap(first: State, second: State) -> float:
    """The share of facts on which two states agree, among those that are not 0 in both."""
    facts = [fact for fact in {**first, **second} if first.get(fact) or second.get(fact)]
    agreed = [fact for fact in facts if first.get(fact) == second.get(fact)]
    return len(agreed) / len(facts) if facts else 1.0
