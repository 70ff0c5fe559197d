"""What `/health` and `/metrics` say of the councils' seats."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, get_args

from consensus.driver.health import LATENCY_MARKS, SeatHealth, SeatLog, State
from consensus.driver.plan import Plan
from consensus.machine.cost import bound_or_none

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_COUNTERS = {
    "ballots": "Calls that gave a ballot.",
    "cancelled": "Calls that were cancelled once they were no longer needed.",
    "refusals": "Requests that a rate limit turned away.",
    "tokens": "Tokens that the seat reported.",
    "dollars": "Dollars that the seat reported.",
    "most_dollars": "Those, plus the ceiling of each call that reported no cost. +Inf if such a call had none.",
}
_WORST_FIRST = ("down", "degraded", "ok")


def health(plans: Mapping[str, Plan], *, in_detail: bool) -> dict[str, Any]:
    statuses = {name: _status(plan) for name, plan in plans.items()}
    report: dict[str, Any] = {"status": min(statuses.values(), key=_WORST_FIRST.index)}
    if in_detail:
        report["councils"] = {
            name: {
                "status": statuses[name],
                "seats": {seat: _as_json(it) for seat, it in plan.seat_health().items()},
                "drift": asdict(plan.drift.alarm) if plan.drift and plan.drift.alarm else None,
            }
            for name, plan in plans.items()
        }
    return report


def _as_json(seat: SeatHealth) -> dict[str, Any]:
    return asdict(seat) | {"most_dollars": bound_or_none(seat.most_dollars)}


def _status(plan: Plan) -> str:
    logs = plan.health.logs
    if plan.lead is not None and logs[plan.lead].is_failing:
        return "down"
    if sum(logs[seat].state not in ("failing", "unsteady") for seat in plan.settings.seats) < plan.settings.quorum:
        return "down"
    return "degraded" if any(log.state == "failing" for log in logs.values()) else "ok"


def metrics(plans: Mapping[str, Plan], open_decisions: int, worker: int | None = None) -> str:
    """Each of several workers has its own counters, and any of them may answer."""
    own = [] if worker is None else [f'worker="{worker}"']
    seats, drifted = {}, set()
    for name, plan in plans.items():
        for seat, log in plan.health.logs.items():
            seats[labels := ",".join([f"council={_quoted(name)}", f"seat={_quoted(seat)}", *own])] = log
            if plan.drift and plan.drift.alarm and seat in plan.drift.alarm.seats:
                drifted.add(labels)
    return "".join(f"{line}\n" for line in _lines(seats, drifted, open_decisions, f"{{{own[0]}}}" if own else ""))


def _lines(seats: Mapping[str, SeatLog], drifted: set[str], open_decisions: int, own_labels: str) -> Iterator[str]:
    yield from _heading("open_decisions", "gauge", "Decisions in progress.")
    yield f"consensus_open_decisions{own_labels} {open_decisions}"
    yield from _heading("seat_state", "gauge", "1 for the state that the seat is in.")
    for labels, log in seats.items():
        yield from (f'consensus_seat_state{{{labels},state="{s}"}} {int(s == log.state)}' for s in get_args(State))
    yield from _heading("seat_drift", "gauge", "1 once a drift alarm has named the seat.")
    yield from (f"consensus_seat_drift{{{labels}}} {int(labels in drifted)}" for labels in seats)
    for name, meaning in _COUNTERS.items():
        yield from _heading(f"seat_{name}_total", "counter", meaning)
        for labels, log in seats.items():
            total = getattr(log, name)
            yield f"consensus_seat_{name}_total{{{labels}}} {'+Inf' if math.isinf(total) else total}"
    yield from _heading("seat_faults_total", "counter", "Calls that gave no ballot, by kind of fault.")
    for labels, log in seats.items():
        for kind, times in dict(log.faults).items():
            yield f"consensus_seat_faults_total{{{labels},kind={_quoted(kind)}}} {times}"
    yield from _heading("seat_latency_seconds", "histogram", "From the start of a call to its ballot.")
    for labels, log in seats.items():
        calls = 0
        for place, mark in enumerate((*LATENCY_MARKS, "+Inf")):
            calls += log.latencies[place]
            yield f'consensus_seat_latency_seconds_bucket{{{labels},le="{mark}"}} {calls}'
        yield f"consensus_seat_latency_seconds_sum{{{labels}}} {log.seconds}"
        yield f"consensus_seat_latency_seconds_count{{{labels}}} {calls}"


def _heading(name: str, kind: str, meaning: str) -> tuple[str, str]:
    return f"# HELP consensus_{name} {meaning}", f"# TYPE consensus_{name} {kind}"


def _quoted(label: str) -> str:
    return '"' + label.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
