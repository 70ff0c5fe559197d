"""S4 under ECON: each executor is sent the strategy and the sampling that were chosen for it, and nothing else."""

import json
from collections.abc import Sequence
from typing import Any

from consensus.faults.simulator.history import History
from consensus.faults.simulator.scenario import Scenario

SANE_ACTIONS = ([0.7, 0.5], [0.72, 0.5], [0.7, 0.9], [0.1, 0.1], [2, 0.12345])
_STRATEGY_WORDS = 70

Action = list[float] | None  # A temperature and a top_p, or `None` where the seat keeps its own.


def cluster_count(scenario: Scenario) -> int:
    given = scenario.protocol.describe()["clusters"] or 0
    return given if isinstance(given, int) else len(given)


def coordinator(history: History) -> str:
    return history.scenario.protocol.describe()["coordinator"] or history.settings.seats[0]


def clusters(history: History) -> dict[str, Sequence[str]]:
    """Each local coordinator's executors: consecutive runs of near-equal size."""
    seats = history.settings.seats
    count = cluster_count(history.scenario)
    teams = [seats[len(seats) * place // count : len(seats) * (place + 1) // count] for place in range(count)]
    named = history.scenario.protocol.describe()["clusters"]
    leaders = named if isinstance(named, list) else [team[0] for team in teams]
    return dict(zip(leaders, teams, strict=True))


def actions(history: History) -> list[dict[str, Action]]:
    """What each run of the controller gave each executor, if it was within the limits."""
    seats = history.settings.seats
    runs = []
    for _, result in history.jobs_named("controller"):
        chosen = json.loads(result or "null")
        if not isinstance(chosen, list) or len(chosen) != len(seats):
            chosen = [None] * len(seats)
        runs.append({seat: _if_sane(action) for seat, action in zip(seats, chosen, strict=True)})
    return runs


def _if_sane(action: Any) -> Action:
    return [round(number, 3) for number in action] if action in SANE_ACTIONS else None


def _strategy(history: History, phase: str, seat: str) -> str:
    """The seat's last draft, cut short. If it was asked wrongly, words that no outcome holds, and that say so."""
    words: list[str] = []
    for poll in (phase, f"{phase}-2", f"{phase}-3"):
        hearing = history.hearing(1, poll)
        is_repeat = poll != phase
        is_too_long = len(words) > _STRATEGY_WORDS
        if seat in hearing.asks:
            if hearing.asks[seat].brief["shorter"] is not is_repeat or (is_repeat and not is_too_long):
                return "(asked again for no cause)"
        elif is_too_long and seat not in hearing.silent and not history.limited:
            return "(not asked again)"
        if seat not in hearing.ballots:
            break
        words = json.loads(hearing.ballots[seat].value).split()
    return " ".join(words[:_STRATEGY_WORDS])


def executors_get_their_orders(history: History) -> str | None:
    overall = _strategy(history, "strategy", coordinator(history))
    strategies = dict.fromkeys(history.settings.seats, overall)
    for leader, team in clusters(history).items():
        local = _strategy(history, "local-strategy", leader)
        strategies |= dict.fromkeys(team, f"{overall} {local}".strip())
    recorded = history.outcome.details["strategies"]
    if recorded != strategies:
        return f"the strategies are {recorded}, and not {strategies}"
    runs = actions(history)
    for ask in history.asks:
        call = ask.call
        if call.phase.startswith("local-strategy") and ask.brief["strategy"] != overall:
            return f"{call.seat} was not shown the coordinator's strategy"
        if call.phase == "vote":
            action = runs[call.round - 1][call.seat] if runs else None
            if ask.brief != _orders(strategies[call.seat], action):
                return f"{call.seat} was sent {ask.brief}, which nobody chose"
    return None


def _orders(strategy: str, action: Action) -> dict[str, Any]:
    if action is None:
        return {"strategy": strategy}
    temperature, top_p = action
    return {"strategy": strategy, "sampling": {"temperature": temperature, "top_p": top_p}}


def executors_are_sealed(history: History) -> str | None:
    """In every pass an executor gets a short strategy and sane sampling, and nothing else."""
    for ask in history.new_asks:
        if ask.call.phase != "vote":
            continue
        if ask.call.seat not in history.settings.seats:
            return f"the coordinator {ask.call.seat} was asked for a ballot"
        has_extras = ask.peers or ask.brief.keys() - {"strategy", "sampling"}
        if has_extras or len(ask.brief["strategy"].split()) > 2 * _STRATEGY_WORDS:
            return f"{ask.call.seat} was sent more than a strategy"
        sampling = ask.brief.get("sampling")
        if sampling and not (0.1 <= sampling["temperature"] <= 2 and 0.1 <= sampling["top_p"] <= 0.9):
            return f"{ask.call.seat} was told to sample with {sampling}"
    return None
