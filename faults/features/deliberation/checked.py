"""What a deliberation's closed polls and finished jobs have established, worked out afresh."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from consensus.faults.simulator.history import REASON_CHARS, Hearing, History
from consensus.machine.events import Voted


class Checked(NamedTuple):
    passes: bool
    score: float


def agenda(history: History) -> Mapping[str, Any]:
    return history.scenario.protocol.describe()


def has_checks(history: History) -> bool:
    return bool(agenda(history)["checks"] or agenda(history)["scores"])


def closed_polls(history: History, *phases: str) -> list[Hearing]:
    still_open = set() if history.verdict else {(call.round, call.phase) for call in history.open}
    closed = [poll for poll in history.hearings if poll not in still_open]
    return [history.hearings[number, phase] for number, phase in closed if phase in phases]


def latest(history: History, phase: str) -> dict[str, Voted]:
    """Each seat's last ballot in the polls of `phase` that have closed."""
    return {seat: ballot for hearing in closed_polls(history, phase) for seat, ballot in hearing.ballots.items()}


def objections(history: History) -> dict[str, str]:
    return {seat: ballot.reason[:REASON_CHARS] for seat, ballot in latest(history, "challenge").items()}


def job_results(history: History, name: str, version: int) -> dict[str | None, Any]:
    """What a job gave on this version of the ledger, by the proposal that it was given. The solver is given none."""
    results = {}
    for job, result in history.jobs_named(name):
        given = json.loads(job.argument)
        if given["version"] == version:
            results[given.get("proposal")] = json.loads(result or "null")
    return results


def check_of(history: History, version: int, value: str) -> Checked:
    if not has_checks(history):
        return Checked(passes=True, score=0)
    found = job_results(history, "check", version).get(value)
    if not found:
        return Checked(passes=False, score=0)
    return Checked(passes=not found["violations"], score=found.get("score") or 0)


def solution(history: History, version: int) -> str | None:
    solved = job_results(history, "solve", version).get(None)
    return solved["value"] if solved else None


def standing_solution(history: History, version: int) -> str | None:
    """The solver's value, if it passed the check."""
    value = solution(history, version)
    return value if value is not None and check_of(history, version, value).passes else None
