"""What a council has seen of each seat, over all its decisions in this process."""

import math
import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median_high
from typing import Literal

from consensus.agent import kind_label
from consensus.machine.verdict import QUESTION_FAULTS

# A seat is failing after so many outages, or so many faults of any kind, with no ballot between them.
OUTAGES = 3
FAULTS = 20
# It is unheard after so many cancelled calls running, and, if it has given a ballot, so long without one.
CANCELS = 10
UNHEARD_SECONDS = 600.0
# A failing seat is probed after so many decisions or seconds. Both double with each probe that fails.
PROBE_DECISIONS = 16
PROBE_SECONDS = 10.0
MOST_DOUBLINGS = 6
LATENCY_MARKS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
RECENT_CALLS = 100
MAX_FAULT_KINDS = 30  # An agent names its own, so they must not grow without end.
_SILENCES = ("timeout", "too_slow", "stuck")

State = Literal["unknown", "healthy", "unsteady", "unheard", "failing"]


@dataclass(frozen=True, kw_only=True)
class SeatHealth:
    """One seat's figures since the council was built. docs/reference/operating.md explains each."""

    state: State
    ballots: int
    faults: dict[str, int]
    cancelled: int
    refusals: int
    latency: float | None
    tokens: int
    dollars: float
    most_dollars: float  # With the ceiling of each call that reported no cost. Infinite if such a call had none.
    last_fault: str | None
    drift: str | None = None  # The id of the decision at which an alarm named this seat.


@dataclass(slots=True)
class SeatLog:
    only_outages: bool = False  # If true, a seat that can be reached is never failing, whatever it replies.
    ballots: int = 0
    cancelled: int = 0
    refusals: int = 0
    tokens: int = 0
    dollars: float = 0.0
    most_dollars: float = 0.0
    faults: Counter[str] = field(default_factory=Counter)
    last_fault: str | None = None
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT_CALLS))
    latencies: Counter[int] = field(default_factory=Counter)  # By place among `LATENCY_MARKS`.
    seconds: float = 0.0
    answered_at: float = -math.inf
    # Since its last ballot:
    outages: int = 0
    misses: int = 0
    cancels: int = 0  # And since its last fault.
    probes: int = 0
    passed_over: int = 0
    tried_at: float = 0.0
    is_probed: bool = False

    @property
    def is_failing(self) -> bool:
        return self.outages >= OUTAGES or self.misses >= FAULTS

    @property
    def state(self) -> State:
        """A quorum cancels its slowest seat nearly every time, so that is no sign of trouble."""
        is_outrun = self.cancels >= CANCELS
        # A seat that no longer fails may never get to show it with a ballot. One that hung may still hang.
        if self.is_failing and (not is_outrun or self.last_fault in _SILENCES):
            return "failing"
        is_long_silent = time.monotonic() - self.answered_at > UNHEARD_SECONDS
        if is_outrun and (self.outages or self.is_failing or is_long_silent):
            return "unheard"
        if self.outages:
            return "unsteady"
        return "healthy" if self.ballots else "unknown"

    @property
    def median_latency(self) -> float | None:
        recent = list(self.recent)  # Another thread may add to it.
        return median_high(recent) if recent else None

    def answered(self, began: float | None) -> None:
        """`began` is when the call started, if that is known."""
        self.ballots += 1
        self.answered_at = time.monotonic()
        self.outages = self.misses = self.cancels = self.probes = self.passed_over = 0
        if began is not None:
            seconds = self.answered_at - began
            self.recent.append(seconds)
            self.latencies[bisect_left(LATENCY_MARKS, seconds)] += 1
            self.seconds += seconds

    def outrun(self) -> None:
        """Its call was cancelled, since it was no longer needed."""
        self.cancelled += 1
        self.cancels += 1

    def failed(self, kind: str) -> None:
        kind = kind_label(kind)
        has_room = kind in self.faults or len(self.faults) < MAX_FAULT_KINDS
        self.last_fault = kind if has_room else "other"
        self.faults[self.last_fault] += 1
        self.missed(is_outage=kind not in QUESTION_FAULTS)

    def missed(self, *, is_outage: bool) -> None:
        self.cancels = 0
        if self.only_outages and not is_outage:
            self.outages = self.misses = self.probes = 0
            return
        self.misses += 1
        if is_outage:
            self.outages += 1
        self.tried_at = time.monotonic()

    def is_due_a_probe(self) -> bool:
        if self.is_probed:
            return False
        backoff: int = 2 ** min(self.probes, MOST_DOUBLINGS)
        waited = time.monotonic() - self.tried_at
        return self.passed_over >= PROBE_DECISIONS * backoff or waited >= PROBE_SECONDS * backoff

    def begin_probe(self) -> None:
        self.is_probed = True
        self.probes += 1
        self.passed_over = 0

    def end_probe(self) -> None:
        self.is_probed = False
        self.tried_at = time.monotonic()

    def pass_over(self) -> None:
        if not self.is_probed:
            self.passed_over += 1


class Health:
    """It takes no lock, so that a fork cannot strand one. A race between threads costs at most a count or a probe."""

    def __init__(self, seats: Iterable[str] = (), *, only_outages: bool = False) -> None:
        self.logs = {seat: SeatLog(only_outages) for seat in seats}

    def report(self, drift: Mapping[str, str] = {}) -> dict[str, SeatHealth]:
        return {
            seat: SeatHealth(
                state=log.state,
                ballots=log.ballots,
                faults=dict(log.faults),
                cancelled=log.cancelled,
                refusals=log.refusals,
                latency=log.median_latency,
                tokens=log.tokens,
                dollars=round(log.dollars, 9),
                most_dollars=round(log.most_dollars, 9),
                last_fault=log.last_fault,
                drift=drift.get(seat),
            )
            for seat, log in self.logs.items()
        }

    def take_failing(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """For a decision that begins: the seats to ask last, and those that it probes until `end_probes`."""
        failing, probed = [], []
        for seat, log in self.logs.items():
            if not log.is_failing:
                continue
            if log.is_due_a_probe():
                log.begin_probe()
                probed.append(seat)
            else:
                log.pass_over()
                failing.append(seat)
        return tuple(failing), tuple(probed)

    def end_probes(self, seats: Collection[str]) -> None:
        for seat in seats:
            self.logs[seat].end_probe()
