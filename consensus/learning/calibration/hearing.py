"""Asking seats for their sealed ballots, whatever the council's own rule would ask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from consensus.driver.plan import Plan
from consensus.machine.budget import Budget
from consensus.machine.rules import Quorum
from consensus.machine.settings import Settings
from consensus.machine.verdict import Fault, Verdict

MAX_SILENT_RUN = 20  # After this many examples running with no ballot at all, the rest would only cost money.


@dataclass(frozen=True, kw_only=True)
class Asking:
    """How to ask. `budget` is for all the examples together."""

    concurrency: int = 8
    budget: Budget | None = None
    retry_failed: bool = False  # Ask again where an outage or a limit silenced a seat.
    progress: Callable[[int, int], None] | None = None  # It is told how many are done, and of how many.


def hearing_all(plan: Plan, seats: Sequence[str]) -> Plan:
    """Only unanimity decides, so an example that lacks a ballot is stored as undecided, and can be asked again."""
    own = plan.settings
    kept: dict[str, Any] = {"retries": own.retries, "seed": own.seed, "estimate": own.estimate}
    settings = Settings.of(seats, Quorum(), quorum=len(seats), rounds=1, wait_for_all=True, **kept)
    return replace(plan, settings=settings, drift=None)


def why_silent(verdict: Verdict, seat: str) -> Fault:
    """The last fault of a seat that gave no ballot."""
    faults = [fault for fault in verdict.faults if fault.seat == seat]
    return faults[-1] if faults else Fault(seat, 1, "deadline", "the deadline passed")
