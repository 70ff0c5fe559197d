"""`Ladder` in the simulator. The checks walk the roster, one seat at a time."""

import random
from collections.abc import Sequence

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
    settings, hearing, keys = history.scenario.settings, history.hearing(1), list[str]()
    for turns, seat in enumerate(settings.seats, 1):
        if seat in hearing.ballots:
            keys.append(hearing.ballots[seat].key)
            if keys.count(keys[-1]) > max(1, settings.tolerate):
                return keys[-1], turns
        elif seat not in hearing.silent and not (history.limited and seat in hearing.failures):
            break
    return None, 0


def _fallback_key(history: History) -> str | None:
    ballot = history.hearing(1).ballots.get(getattr(history.scenario.settings.rule, "fallback", None) or "")
    return None if ballot is None else ballot.key


def the_first_to_agree_decide(history: History) -> str | None:
    winner, (key, _) = history.winner, _first_agreement(history)
    if winner is None:
        return None
    if winner.key != (_fallback_key(history) if key is None else key):
        return f"{winner.key} was decided, but is neither the first agreement nor the fallback's answer"
    if key is None:
        return f"the fallback's answer claims to withstand {winner.withstands} liars" if winner.withstands else None
    return honest_backing(history)


def stops_once_enough_agree(history: History) -> str | None:
    settings, (key, turns) = history.scenario.settings, _first_agreement(history)
    if history.limited:
        return None
    if history.winner is None and (key is not None or _fallback_key(history) is not None):
        return f"it had an answer, yet it ended {result_of(history)}"
    beyond = [seat for seat in settings.seats[turns:] if seat in history.hearing(1).asks]
    is_thrifty = type(settings.rule) is Ladder and settings.staged and not settings.wait_for_all
    if key is not None and beyond and is_thrifty and not history.had_slow_calls:
        return f"{beyond[0]} was asked, although {turns} seats were enough"
    return None
