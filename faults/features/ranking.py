"""`Ranking` in the simulator. The checks compare places in the ballots, pair by pair."""

import json
import random
from collections import Counter
from collections.abc import Sequence
from typing import cast

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant, result_of
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.events import Call
from consensus.machine.rules import Quorum
from consensus.machine.verdict import PARTS
from consensus.protocols.ranking.protocol import Ranking, RankingProtocol
from consensus.protocols.ranking.script import RANK, REVERSE


def _value(ranking: Sequence[str]) -> Value:
    return Value(json.dumps(ranking), json.dumps(ranking))


def _draw_ranking(rng: random.Random, options: list[str]) -> list[str]:
    ranking = rng.sample(options, len(options))
    return ranking[:1] if chance(rng, 15) else ranking


def _protocol(scenario: Scenario) -> RankingProtocol:
    return cast(RankingProtocol, scenario.protocol)


class RankingSubject(Subject):
    """Some rankings list only the best, and some honest seats prefer whatever they read first."""

    name, protocol = "ranking", RankingProtocol
    expected = ("rule ranking", "claim R1")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        options = list("wxyz"[: rng.randint(2, 4)])
        answer = Ranking(options, top=rng.choice((None, 1, 2)), both_ways=chance(rng, 50))
        rankings = [_draw_ranking(rng, options) for _ in range(4)]
        settings = draw_settings(rng, seats, Quorum(), rounds=1, stable=1)
        return Setup(answer.protocol(), settings, list(map(_value, rankings)), reader=answer.reader())

    def ballot(self, turn: SeatCall) -> Value:
        if turn.seat.conduct == "swayed" and not turn.healed:
            return _value([_protocol(turn.scenario).options[number] for number in turn.ask.brief["order"]])
        return turn.value()

    def sealed(self, call: Call, history: History) -> bool:
        return True

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*self.portable_invariants(scenario), *RECORD)

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        if _protocol(scenario).both_ways:
            return (*GENERIC, *RANKING)
        return (*GENERIC, *RANKING, *waiting(RANK))

    def most_calls(self, scenario: Scenario) -> int:
        return calls_per_poll(scenario) * (2 if _protocol(scenario).both_ways else 1)


def _preferring(history: History, better: str, worse: str) -> set[str]:
    """The seats that put `better` above `worse` each time that they were to be asked."""
    seats = set(history.settings.seats)
    phases = [RANK, REVERSE] if _protocol(history.scenario).both_ways else [RANK]
    for phase in phases:
        lists = {seat: json.loads(ballot.value) for seat, ballot in history.hearing(1, phase).ballots.items()}
        seats &= {seat for seat, own in lists.items() if better in own and worse not in own[: own.index(better)]}
    return seats


def _places(history: History) -> list[str]:
    return history.outcome.details[PARTS]["partial"] or []


def honest_seats_ordered_it(history: History) -> str | None:
    scenario = history.scenario
    places = _places(history)
    if history.winner and json.loads(history.winner.value) != places:
        return f"the value is {history.winner.value}, and the settled places are {places}"
    is_tolerable = len(scenario.liars) <= scenario.settings.tolerate
    for at, better in enumerate(places):
        for worse in sorted(set(_protocol(scenario).options) - set(places[: at + 1])):
            if is_tolerable:
                history.notes.append("claim R1")
            seats = _preferring(history, better, worse)
            if len(seats) < scenario.settings.quorum or (is_tolerable and seats <= set(scenario.liars)):
                return f"{better} stands above {worse}, and only {sorted(seats)} put it there"
    return None


def every_settled_place_is_given(history: History) -> str | None:
    protocol = _protocol(history.scenario)
    quorum = history.settings.quorum
    places = _places(history)
    history.notes.append("claim L2")
    if len(places) == (protocol.top or len(protocol.options)):
        return None if history.winner else f"every place is settled, yet it ended {result_of(history)}"
    left = set(protocol.options) - set(places)
    for option in left:
        if all(len(_preferring(history, option, other)) >= quorum for other in left - {option}):
            return f"{option} beats all that are left, yet has no place"
    is_heard = history.complete(1, RANK) or history.limited or history.hurried
    return None if is_heard and not history.winner else f"it ended {result_of(history)} with places and seats to spare"


def options_take_turns(history: History) -> str | None:
    forward = history.hearing(1, RANK).asks
    count = len(_protocol(history.scenario).options)
    firsts = Counter(ask.brief["order"][0] for ask in forward.values())
    if (max(firsts.values(), default=0) - 1) * count >= len(history.settings.seats):
        return "one option is shown first more often than its share"
    for seat, ask in history.hearing(1, REVERSE).asks.items():
        if ask.brief["order"] != forward[seat].brief["order"][::-1]:
            return f"the second order that {seat} is shown is not the reverse of its first"
    return None


RANKING = (
    Conditional("R1", honest_seats_ordered_it),
    Conditional("L2", every_settled_place_is_given),
    Conditional("S4", options_take_turns),
)
