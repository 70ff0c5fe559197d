"""`Ladder` in the simulator. The checks walk the roster, one seat at a time."""

import random
from collections.abc import Sequence

from consensus.faults.features.turn_taking import asks_nobody_after, turns
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional, Invariant, result_of
from consensus.faults.simulator.scenario import Scenario, chance
from consensus.faults.simulator.subject import RuleChecks
from consensus.faults.simulator.vote_invariants import VOTE, honest_backing
from consensus.rules.ladder.script import Ladder


class LadderChecks(RuleChecks):
    rule = Ladder

    def draw(self, rng: random.Random, seats: list[str]) -> Ladder:
        return Ladder(rng.choice(seats) if chance(rng, 50) else None)

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        usual = [found for found in VOTE if found.check is not honest_backing]
        return (*usual, Conditional("S2", the_first_to_agree_decide), Conditional("L2", stops_once_enough_agree))


def _first_agreement(history: History) -> tuple[str | None, int]:
    """The key on which enough seats agree first, and after how many turns."""
    for taken, counts in turns(history):
        for key, count in counts.items():
            if count > max(1, history.settings.tolerate):
                return key, taken
    return None, 0


def _fallback_key(history: History) -> str | None:
    fallback = getattr(history.settings.rule, "fallback", None)
    ballots = history.hearing(1).ballots
    return ballots[fallback].key if fallback in ballots else None


def the_first_to_agree_decide(history: History) -> str | None:
    winner = history.winner
    if winner is None:
        return None
    key, _ = _first_agreement(history)
    due = _fallback_key(history) if key is None else key
    if winner.key != due:
        return f"{winner.key} was decided, but is neither the first agreement nor the fallback's answer"
    if key is None:
        return f"the fallback's answer claims to withstand {winner.withstands} liars" if winner.withstands else None
    return honest_backing(history)


def stops_once_enough_agree(history: History) -> str | None:
    if history.limited:
        return None
    key, taken = _first_agreement(history)
    if history.winner is None and (key is not None or _fallback_key(history) is not None):
        return f"it had an answer, yet it ended {result_of(history)}"
    return None if key is None else asks_nobody_after(taken, Ladder, history)
