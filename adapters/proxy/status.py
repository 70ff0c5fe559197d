"""What `/health` says of the councils' seats."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from consensus.driver.health import SeatHealth
from consensus.driver.plan import Plan
from consensus.machine.cost import bound_or_none

_WORST_FIRST = ("down", "degraded", "ok")


def health(chats: Mapping[str, Plan], guards: Mapping[str, Plan]) -> dict[str, Any]:
    statuses = [_status(plan) for plan in (*chats.values(), *guards.values())]
    report: dict[str, Any] = {"status": min(statuses, key=_WORST_FIRST.index)}
    report["councils"] = {name: _in_detail(plan) for name, plan in chats.items()}
    if guards:
        report["guards"] = {name: _in_detail(plan) for name, plan in guards.items()}
    return report


def _in_detail(plan: Plan) -> dict[str, Any]:
    return {
        "status": _status(plan),
        "seats": {seat: _as_json(it) for seat, it in plan.seat_health().items()},
        "drift": asdict(plan.drift.alarm) if plan.drift and plan.drift.alarm else None,
    }


def _as_json(seat: SeatHealth) -> dict[str, Any]:
    return asdict(seat) | {"most_dollars": bound_or_none(seat.most_dollars)}


def _status(plan: Plan) -> str:
    logs = plan.health.logs
    if plan.lead is not None and logs[plan.lead].is_failing:
        return "down"
    sound = [seat for seat in plan.settings.seats if logs[seat].state not in ("failing", "unsteady")]
    if len(sound) < plan.settings.quorum:
        return "down"
    return "degraded" if any(log.state == "failing" for log in logs.values()) else "ok"
