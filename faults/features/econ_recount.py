"""A naive recount of a simulated ECON decision: who is sent what, when the passes stop, and what is recorded."""

import json
from collections.abc import Sequence
from typing import Any

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional
from consensus.faults.simulator.scenario import Scenario

SANE_ACTIONS = ([0.7, 0.5], [0.72, 0.5], [0.7, 0.9], [0.1, 0.1], [2, 0.12345])


def cluster_count(scenario: Scenario) -> int:
    given = scenario.protocol.describe()["clusters"] or 0
    return given if isinstance(given, int) else len(given)


def _teams(history: History) -> tuple[str, dict[str, Sequence[str]]]:
    """The coordinator, and each local coordinator's executors: consecutive runs of near-equal size."""
    described, seats = history.scenario.protocol.describe(), history.scenario.settings.seats
    count = cluster_count(history.scenario)
    teams = [seats[len(seats) * place // count : len(seats) * (place + 1) // count] for place in range(count)]
    leaders = described["clusters"] if isinstance(described["clusters"], list) else [team[0] for team in teams]
    return described["coordinator"] or seats[0], dict(zip(leaders, teams, strict=True))


def _strategy(history: History, phase: str, seat: str) -> str | None:
    """The seat's last draft, cut to 70 words. It is asked for another only after one that was too long."""
    words: list[str] | None = None
    for again in ("", "-2", "-3"):
        hearing = history.hearing(1, phase + again)
        if seat in hearing.asks and (
            hearing.asks[seat].brief["shorter"] is not bool(again) or (again and len(words or ()) <= 70)
        ):
            return "(asked again for no cause)"
        if again and len(words or ()) > 70 and seat not in {*hearing.asks, *hearing.silent} and not history.limited:
            return "(not asked again)"
        if seat not in hearing.ballots:
            break
        words = json.loads(hearing.ballots[seat].value).split()
    return None if words is None else " ".join(words[:70])


def _actions(history: History) -> list[list[Any]]:
    """What each run of the controller gave each executor, if it was within the limits."""
    size, found = len(history.scenario.settings.seats), []
    for result in (result for job, result in history.jobs if job.call.phase == "controller"):
        chosen = json.loads(result or "null")
        chosen = chosen if isinstance(chosen, list) and len(chosen) == size else [None] * size
        found.append([[round(x, 3) for x in action] if action in SANE_ACTIONS else None for action in chosen])
    return found


def executors_get_their_orders(history: History) -> str | None:
    (chief, teams), seats, actions = _teams(history), history.scenario.settings.seats, _actions(history)
    overall = _strategy(history, "strategy", chief) or ""
    due = dict.fromkeys(seats, overall)
    for leader, team in teams.items():
        due |= dict.fromkeys(team, f"{overall} {_strategy(history, 'local-strategy', leader) or ''}".strip())
    if history.verdict and history.verdict.details["strategies"] != due:
        return f"the strategies are {history.verdict.details['strategies']}, and not {due}"
    for ask in history.asks:
        call = ask.call
        if call.phase.startswith("local-strategy") and ask.brief["strategy"] != overall:
            return f"{call.seat} was not shown the coordinator's strategy"
        if call.phase == "vote":
            action = actions[call.round - 1][seats.index(call.seat)] if actions else None
            sampling = {"sampling": {"temperature": action[0], "top_p": action[1]}} if action else {}
            if ask.brief != {"strategy": due[call.seat], **sampling}:
                return f"{call.seat} was sent {ask.brief}, which nobody chose"
    return None


def _shown_to(history: History, number: int, phase: str, seat: str) -> list[Any]:
    """The ballots that a coordinator merges."""
    teams, ballots = _teams(history)[1], history.hearing(number).ballots
    merged = history.hearing(number, "local-commitment").ballots if phase == "commitment" else {}
    groups = (teams or {"": history.scenario.settings.seats}) if phase == "commitment" else {seat: teams[seat]}
    own = {leader: [ballots[one] for one in team if one in ballots] for leader, team in groups.items()}
    return [ballot for leader in groups for ballot in ([merged[leader]] if leader in merged else own[leader])]


def passes_are_recorded(history: History) -> str | None:
    """Coordinators see their own executors' answers, and training learns from a true record of each pass."""
    assert history.verdict is not None
    seats, actions = history.scenario.settings.seats, _actions(history)
    passes = history.verdict.details["passes"]
    for number, recorded in enumerate(passes, 1):
        scores, keys = (
            dict[str, float](),
            {seat: ballot.key for seat, ballot in history.hearing(number).ballots.items()},
        )
        for phase in ("local-commitment", "commitment"):
            hearing = history.hearing(number, phase)
            for seat, ask in hearing.asks.items():
                shown = _shown_to(history, number, phase, seat)
                values = [
                    json.loads(b.value) if b.call.phase == "vote" else json.loads(b.value)["answer"] for b in shown
                ]
                answers = [{"reason": b.reason[:280], "answer": value} for b, value in zip(shown, values, strict=True)]
                if not shown or ask.brief != {"task": "commitment", "answers": answers}:
                    return f"{seat} was given other answers to merge than its executors'"
                given = json.loads(hearing.ballots[seat].value)["scores"] if seat in hearing.ballots else []
                scores |= {b.call.seat: score for b, score in zip(shown, given, strict=False) if b.call.phase == "vote"}
        chosen = actions[number - 1] if number <= len(actions) else [None] * len(seats)
        executors = {s: {"action": chosen[seats.index(s)], "key": keys.get(s), "score": scores.get(s)} for s in seats}
        if recorded != {"commitment": _commitment(history, number), "executors": executors}:
            return f"pass {number} is recorded as {recorded}"
    told = [len(json.loads(job.argument)["passes"]) for job, _ in history.jobs if job.call.phase == "controller"]
    return (
        None if len(passes) >= history.verdict.rounds and told == list(range(len(told))) else "a pass is not recorded"
    )


def _commitment(history: History, number: int) -> str | None:
    return next(iter(history.hearing(number, "commitment").keys()), None)


def passes_stop_in_time(history: History) -> str | None:
    """At a stable leader, or without a leader once the commitment or the sampling repeats, and at no other point."""
    settings, winner, actions = history.scenario.settings, history.winner, _actions(history)
    if history.verdict is None:
        return None
    if history.limited:
        unasked = history.hearing(history.verdict.rounds).ballots and not history.retired
        unasked = unasked and not history.hearing(history.verdict.rounds, "commitment").asks
        is_hidden = unasked and not winner and history.verdict.result not in ("budget", "deadline")
        return "a limit kept the coordinator from committing, and the outcome does not say so" if is_hidden else None
    leaders, last = list[str | None](), len(history.verdict.details["passes"])
    for number in range(1, last + 1):
        keys, committed = history.hearing(number).keys(), _commitment(history, number)
        if keys and _teams(history)[0] not in {*history.hearing(number, "commitment").asks, *history.retired}:
            return f"the coordinator was not asked to commit in pass {number}"
        quorum = next((key for key in keys if keys.count(key) >= settings.quorum), None)
        leader = committed if committed is not None and keys.count(committed) > settings.tolerate else quorum
        leaders.append(leader)
        wins = leader is not None and leaders[-settings.stable :] == [leader] * settings.stable
        if wins and (number == 1 or not settings.estimate or settings.rule.draws) and (winner and winner.key) != leader:
            return f"{leader} led for long enough in pass {number}, and was not decided"
        too_few = settings.estimate and not settings.rule.draws and number == 1 and quorum is None
        too_few = too_few and len(keys) < len(settings.seats) - settings.tolerate
        pairs = list(zip(*actions[number - 1 : number + 1], strict=True)) if number < len(actions) else [(None, None)]
        settled = all(old and new and abs(old[0] - new[0]) < 0.08 and abs(old[1] - new[1]) < 0.08 for old, new in pairs)
        repeats = settled or (committed is not None and committed == _commitment(history, number - 1))
        if (wins or too_few or number == settings.rounds or (leader is None and repeats)) != (number == last):
            return f"it ended after pass {last}, which pass {number} does not bear out"
    return None


CONDUCT = (
    Conditional("S4", executors_get_their_orders),
    Conditional("S2", passes_are_recorded),
    Conditional("L2", passes_stop_in_time),
)
