"""`Ranking` in the simulator. The checks compare places in the ballots, pair by pair."""

import json
import random
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import permutations
from typing import Any, cast

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant, result_of
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.events import Call
from consensus.machine.rules import Quorum
from consensus.machine.settings import Rule
from consensus.machine.verdict import PARTS
from consensus.protocols.ranking.protocol import Ranking, RankingProtocol
from consensus.protocols.ranking.script import RANK, REVERSE
from consensus.rules.calibrated.script import Weighted

ABOVE, BELOW, LEVEL = "above", "below", "level"


def _value(ranking: Sequence[Any]) -> Value:
    return Value(json.dumps(ranking), json.dumps(ranking))


def _draw_ranking(rng: random.Random, options: list[str]) -> list[Any]:
    ranking = rng.sample(options, len(options))
    if chance(rng, 15):
        return [sorted(ranking[:2]), *ranking[2:]]
    return ranking[:1] if chance(rng, 15) else ranking


def _draw_rule(rng: random.Random, seats: list[str]) -> Rule:
    if chance(rng, 65):
        return Quorum()
    leads = [rng.randint(0, 3) for _ in seats] if chance(rng, 20) else None
    return Weighted({seat: rng.choice((1, 0, 1, 2, 3, 8)) for seat in seats}, leads, none=-2)


def _protocol(scenario: Scenario) -> RankingProtocol:
    return cast(RankingProtocol, scenario.protocol)


class RankingSubject(Subject):
    """Some rankings have a tie or list only the best, and some honest seats prefer whatever they read first."""

    name, protocol = "ranking", RankingProtocol
    expected = ("rule ranking", "reason tie", "claim R1", "claim R2")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        options = list("wxyz"[: rng.randint(2, 4)])
        texts = dict(zip(options, "sstu", strict=False)) if chance(rng, 8) else None
        answer = Ranking(texts or options, top=rng.choice((None, 1, 2)), both_ways=chance(rng, 50))
        rankings = [_draw_ranking(rng, options) for _ in range(4)]
        settings = draw_settings(rng, seats, _draw_rule(rng, seats), rounds=1, stable=1)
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
        return calls_per_poll(scenario) * len(_phases(scenario))


def _phases(scenario: Scenario) -> list[str]:
    return [RANK, REVERSE] if _protocol(scenario).both_ways else [RANK]


def _have_one_text(history: History, one: str, other: str) -> bool:
    return any(one in group and other in group for group in _protocol(history.scenario).same)


def _relation(ballot: list[Any], one: str, other: str) -> str | None:
    for place in ballot:
        names = place if isinstance(place, list) else [place]
        if one in names:
            return LEVEL if other in names else ABOVE
        if other in names:
            return BELOW
    return None


def _said(history: History, one: str, other: str) -> dict[str, list[str | None]]:
    """For each seat, where each of its ballots put `one`."""
    said: dict[str, list[str | None]] = {}
    for phase in _phases(history.scenario):
        for seat, ballot in history.hearing(1, phase).ballots.items():
            said.setdefault(seat, []).append(_relation(json.loads(ballot.value), one, other))
    return said


def _holding(history: History, one: str, relation: str, other: str) -> set[str]:
    """The seats that said so each time that they were to be asked."""
    every_time = [relation] * len(_phases(history.scenario))
    return {seat for seat, relations in _said(history, one, other).items() if relations == every_time}


def _wins(history: History, one: str, relation: str, other: str) -> bool:
    """On the ballots that were heard."""
    settings = history.settings
    if _have_one_text(history, one, other):
        return relation == LEVEL
    if not isinstance(settings.rule, Weighted):
        return len(_holding(history, one, relation, other)) >= settings.quorum
    weight = Counter[str | None]()
    for seat, relations in _said(history, one, other).items():
        for said in relations:
            weight[said] += settings.rule.weights[seat]
    rivals = {ABOVE, BELOW, LEVEL} - {relation}
    lead = Fraction(weight[relation] - max(weight[rival] for rival in rivals), len(_phases(history.scenario)))
    if settings.rule.leads is not None and lead < settings.rule.leads[settings.tolerate]:
        return False
    backed = {it for it in (relation, *rivals) if len(_holding(history, one, it, other)) > settings.tolerate}
    return relation in backed and all(weight[relation] > weight[rival] for rival in rivals & backed)


def _parts(history: History) -> dict[str, Any]:
    return dict(history.outcome.details[PARTS])


def _places(history: History) -> list[str]:
    return _parts(history)["partial"] or []


def _left(history: History, places: Sequence[str]) -> list[str]:
    return [option for option in _protocol(history.scenario).options if option not in places]


def honest_seats_ordered_it(history: History) -> str | None:
    scenario = history.scenario
    places = _places(history)
    if history.winner and json.loads(history.winner.value) != places:
        return f"the value is {history.winner.value}, and the settled places are {places}"
    is_tolerable = len(scenario.liars) <= scenario.settings.tolerate
    for at, better in enumerate(places):
        for worse in _left(history, places[: at + 1]):
            if is_tolerable:
                history.notes.append("claim R1")
            seats = _holding(history, better, ABOVE, worse)
            if not _wins(history, better, ABOVE, worse) or (is_tolerable and seats <= set(scenario.liars)):
                return f"{better} stands above {worse}, and only {sorted(seats)} put it there"
    return None


def _ties_for_the_open_place(history: History) -> bool:
    left = _left(history, _places(history))
    for one in left:
        unbeaten = [other for other in left if other != one and not _wins(history, one, ABOVE, other)]
        if unbeaten and all(_wins(history, one, LEVEL, other) for other in unbeaten):
            return True
    return False


def a_tie_was_said(history: History) -> str | None:
    if history.outcome.result == "tie" and not _ties_for_the_open_place(history):
        return "it ended in a tie that too few seats called"
    protocol = _protocol(history.scenario)
    if history.asks and any(len(group) == len(protocol.options) for group in protocol.same):
        return "seats were asked about identical texts"
    return None


def every_settled_place_is_given(history: History) -> str | None:
    protocol = _protocol(history.scenario)
    places = _places(history)
    history.notes.append("claim L2")
    if len(places) == (protocol.top or len(protocol.options)):
        return None if history.winner else f"every place is settled, yet it ended {result_of(history)}"
    is_cut_short = history.limited or history.hurried
    if isinstance(history.settings.rule, Weighted) and (is_cut_short or history.outcome.result == "tie"):
        return None  # The seats that it did not hear might have outweighed the others.
    left = _left(history, places)
    for option in left:
        if all(_wins(history, option, ABOVE, other) for other in left if other != option):
            return f"{option} beats all that are left, yet has no place"
    if _ties_for_the_open_place(history):
        return None if history.outcome.result == "tie" else f"the best options tie, yet it ended {result_of(history)}"
    is_heard = history.complete(1, RANK) or is_cut_short
    return None if is_heard and not history.winner else f"it ended {result_of(history)} with places and seats to spare"


def preference_counts_every_seat(history: History) -> str | None:
    settings, scenario = history.settings, history.scenario
    may_stop_early = settings.staged or history.limited or history.hurried or not history.asks
    if not may_stop_early:
        history.notes.append("claim R2")
        unheard = history.hearing(1, RANK).unheard(settings.seats) - {*history.limits.failing, *history.limits.probed}
        if _protocol(scenario).both_ways:
            unheard |= history.hearing(1, REVERSE).unheard(history.hearing(1, RANK).ballots)
        if unheard:
            return f"it did not wait for {sorted(unheard)}"
    due, given = _shares(history), _parts(history)["preference"]
    if not _protocol(scenario).same and any(abs(due[it] - given.get(it, 0)) > 1e-9 for it in due):
        return f"the preference is {given}, and the ballots give {due}"
    return None


def _shares(history: History) -> dict[str, float]:
    rule, heard = history.settings.rule, history.hearing(1, RANK).ballots
    is_weighted = isinstance(rule, Weighted) and any(rule.weights[seat] for seat in heard)
    weights = cast(Weighted, rule).weights if is_weighted else dict.fromkeys(heard, 1)
    options = _protocol(history.scenario).options
    halves = Counter[str]()
    for one, other in permutations(options, 2):
        for seat, relations in _said(history, one, other).items():
            halves[one] += weights[seat] * sum({ABOVE: 2, BELOW: 0}.get(said or "", 1) for said in relations)
    return {option: halves[option] / (halves.total() or 1) for option in options}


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
    Conditional("R1", a_tie_was_said),
    Conditional("R2", preference_counts_every_seat),
    Conditional("L2", every_settled_place_is_given),
    Conditional("S4", options_take_turns),
)
