"""A naive recount of ECON's passes: what a commitment rests on, what is recorded, and when they stop."""

import json
from typing import Any

from consensus.faults.features.econ.orders import Action, actions, clusters, coordinator
from consensus.faults.simulator.history import REASON_CHARS, History
from consensus.machine.events import Voted
from consensus.machine.verdict import Winner

_MERGING_PHASES = ("local-commitment", "commitment")
_SETTLED_WITHIN = 0.08


def _commitment(history: History, number: int) -> str | None:
    keys = history.hearing(number, "commitment").keys()
    return keys[0] if keys else None


def _deciding_passes(history: History, winner: Winner) -> range:
    return range(winner.round - history.settings.stable + 1, winner.round + 1)


def _committed_passes(history: History, winner: Winner) -> list[int]:
    deciding = _deciding_passes(history, winner)
    return [number for number in deciding if history.hearing(number, "commitment").keys() == [winner.key]]


def commitment_is_backed(history: History) -> str | None:
    """However many coordinators lie."""
    winner, settings = history.winner, history.settings
    for number, hearing in history.rounds("commitment").items():
        if set(hearing.keys()) - set(history.hearing(number).keys()):
            history.notes.append("claim unbacked commitment")
    if winner is None or winner.rule != "commitment":
        return None
    committed = _committed_passes(history, winner)
    if not committed:
        return f"{winner.key} was decided as a commitment that nobody made"
    for number in _deciding_passes(history, winner):
        backers = history.hearing(number).keys().count(winner.key)
        needed = settings.tolerate + 1 if number in committed else settings.quorum
        if backers < needed:
            return f"a commitment was decided on only {backers} ballots in pass {number}"
    return None


def trust_is_declared(history: History) -> str | None:
    """Where the commitment decides, S2 is given up. The outcome must still say truly what it rests on."""
    winner = history.winner
    is_trusting = "commitment_decides" in history.scenario.protocol.describe()
    if winner is None or winner.rule != "coordinator":
        return commitment_is_backed(history) if is_trusting else None
    if is_trusting and _committed_passes(history, winner) and winner.withstands == 0:
        return None
    return "the coordinator's word was misreported"


def _to_merge(history: History, number: int, phase: str, seat: str) -> list[Voted]:
    """A cluster's ballots. The coordinator gets each cluster's commitment, or its ballots where there is none."""
    teams = clusters(history)
    ballots = history.hearing(number).ballots
    if phase == "local-commitment":
        return [ballots[executor] for executor in teams[seat] if executor in ballots]
    if not teams:
        return [ballots[executor] for executor in history.settings.seats if executor in ballots]
    local = history.hearing(number, "local-commitment").ballots
    shown = []
    for leader in teams:
        shown += [local[leader]] if leader in local else _to_merge(history, number, "local-commitment", leader)
    return shown


def _as_shown(ballot: Voted) -> dict[str, Any]:
    data = json.loads(ballot.value)
    answer = data if ballot.call.phase == "vote" else data["answer"]
    return {"reason": ballot.reason[:REASON_CHARS], "answer": answer}


def _pass_numbers(history: History) -> range:
    return range(1, len(history.outcome.details["passes"]) + 1)


def coordinators_see_their_executors(history: History) -> str | None:
    for number in _pass_numbers(history):
        for phase in _MERGING_PHASES:
            for seat, ask in history.hearing(number, phase).asks.items():
                answers = [_as_shown(ballot) for ballot in _to_merge(history, number, phase, seat)]
                if not answers or ask.brief != {"task": "commitment", "answers": answers}:
                    return f"{seat} was given other answers to merge than its executors'"
    return None


def _scores(history: History, number: int) -> dict[str, float]:
    """What the coordinators gave each executor in this pass."""
    scores = {}
    for phase in _MERGING_PHASES:
        for seat, commitment in history.hearing(number, phase).ballots.items():
            given = json.loads(commitment.value)["scores"]
            for ballot, score in zip(_to_merge(history, number, phase, seat), given, strict=False):
                if ballot.call.phase == "vote":
                    scores[ballot.call.seat] = score
    return scores


def passes_are_recorded(history: History) -> str | None:
    """Training learns from a true record of each pass."""
    runs = actions(history)
    for number, recorded in enumerate(history.outcome.details["passes"], 1):
        chosen = runs[number - 1] if number <= len(runs) else {}
        keys = {seat: ballot.key for seat, ballot in history.hearing(number).ballots.items()}
        scores = _scores(history, number)
        executors = {
            seat: {"action": chosen.get(seat), "key": keys.get(seat), "score": scores.get(seat)}
            for seat in history.settings.seats
        }
        if recorded != {"commitment": _commitment(history, number), "executors": executors}:
            return f"pass {number} is recorded as {recorded}"
    return None


def no_pass_is_lost(history: History) -> str | None:
    """The outcome has them all, and each run of the controller is told of one more."""
    told = [len(json.loads(job.argument)["passes"]) for job, _ in history.jobs_named("controller")]
    if len(_pass_numbers(history)) < history.outcome.rounds or told != list(range(len(told))):
        return "a pass is not recorded"
    return None


def a_limit_on_committing_is_named(history: History) -> str | None:
    last = history.outcome.rounds
    if not history.limited or history.winner or history.retired:
        return None
    is_skipped = history.hearing(last).ballots and not history.hearing(last, "commitment").asks
    if is_skipped and history.outcome.result not in ("budget", "deadline"):
        return "a limit kept the coordinator from committing, and the outcome does not say so"
    return None


def _leader(history: History, number: int) -> str | None:
    """The commitment, if more than f executors back it, or else the value with a quorum."""
    counts = history.hearing(number).counts()
    committed = _commitment(history, number)
    if committed is not None and counts[committed] > history.settings.tolerate:
        return committed
    for key, count in counts.items():
        if count >= history.settings.quorum:
            return key
    return None


def _has_stable_leader(history: History, number: int) -> bool:
    first = number - history.settings.stable + 1
    leader = _leader(history, number)
    if first < 1 or leader is None:
        return False
    return all(_leader(history, earlier) == leader for earlier in range(first, number))


def _is_ranked(history: History) -> bool:
    """Whether the sealed ballots bound the value, so that a later leader may be out of range."""
    return history.settings.estimate and not history.settings.rule.draws


def _has_too_few_to_rank(history: History) -> bool:
    settings = history.settings
    sealed = history.hearing(1)
    return sealed.top() < settings.quorum and len(sealed.ballots) < len(settings.seats) - settings.tolerate


def _is_settled(old: Action, new: Action) -> bool:
    if old is None or new is None:
        return False
    return all(abs(before - after) < _SETTLED_WITHIN for before, after in zip(old, new, strict=True))


def _repeats(history: History, number: int) -> bool:
    """Whether the commitment is that of the pass before, or the next pass would sample as this one did."""
    committed = _commitment(history, number)
    if committed is not None and committed == _commitment(history, number - 1):
        return True
    runs = actions(history)
    if number >= len(runs):
        return False
    return all(_is_settled(runs[number - 1][seat], runs[number][seat]) for seat in history.settings.seats)


def _should_be_last(history: History, number: int) -> bool:
    if number == history.settings.rounds or _has_stable_leader(history, number):
        return True
    if number == 1 and _is_ranked(history) and _has_too_few_to_rank(history):
        return True
    return _leader(history, number) is None and _repeats(history, number)


def passes_stop_in_time(history: History) -> str | None:
    """At a stable leader, or without a leader once the commitment or the sampling repeats, and at no other point."""
    if history.limited:
        return None
    decided = history.winner.key if history.winner else None
    passes = _pass_numbers(history)
    for number in passes:
        is_asked = coordinator(history) in history.hearing(number, "commitment").asks
        if history.hearing(number).ballots and not is_asked and coordinator(history) not in history.retired:
            return f"the coordinator was not asked to commit in pass {number}"
        leader = _leader(history, number)
        must_win = _has_stable_leader(history, number) and (number == 1 or not _is_ranked(history))
        if must_win and decided != leader:
            return f"{leader} led for long enough in pass {number}, and was not decided"
        if _should_be_last(history, number) != (number == passes[-1]):
            return f"it ended after pass {passes[-1]}, which pass {number} does not bear out"
    return None
