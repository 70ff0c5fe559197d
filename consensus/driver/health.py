"""What a council has seen of each seat, over all its decisions in this process."""

import math
import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from consensus.agent import kind_label
from consensus.machine.effects import Ask, Cancel, Effect
from consensus.machine.events import Call, Event, Expired, Failed, Refused, Started, Voted
from consensus.machine.verdict import QUESTION_FAULTS

# How many calls running, with no ballot between them, make a seat failing or unheard.
OUTAGES, FAULTS, CANCELS = 3, 20, 10
UNHEARD_SECONDS = 600.0  # A seat that has given a ballot is unheard only after this long without one.
# A failing seat is probed after this many decisions or seconds. Both double with each probe that fails.
PROBE_DECISIONS, PROBE_SECONDS, MOST_DOUBLINGS = 16, 10.0, 6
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
        if is_outrun and (self.outages or self.is_failing or time.monotonic() - self.answered_at > UNHEARD_SECONDS):
            return "unheard"
        return "unsteady" if self.outages else "healthy" if self.ballots else "unknown"

    def answered(self, seconds: float | None) -> None:
        self.ballots += 1
        self.answered_at = time.monotonic()
        self.outages = self.misses = self.cancels = self.probes = self.passed_over = 0
        if seconds is not None:
            self.recent.append(seconds)
            self.latencies[bisect_left(LATENCY_MARKS, seconds)] += 1
            self.seconds += seconds

    def failed(self, kind: str) -> None:
        kind = kind_label(kind)
        self.last_fault = kind if kind in self.faults or len(self.faults) < MAX_FAULT_KINDS else "other"
        self.faults[self.last_fault] += 1
        self.missed(is_outage=kind not in QUESTION_FAULTS)

    def missed(self, *, is_outage: bool) -> None:
        self.misses += 1
        self.cancels = 0
        self.outages += is_outage
        self.tried_at = time.monotonic()

    def is_due_a_probe(self) -> bool:
        backoff: int = 2 ** min(self.probes, MOST_DOUBLINGS)
        waited = time.monotonic() - self.tried_at
        return not self.is_probed and (
            self.passed_over >= PROBE_DECISIONS * backoff or waited >= PROBE_SECONDS * backoff
        )


class Health:
    """It takes no lock, so that a fork cannot strand one. A race between threads costs at most a count or a probe."""

    def __init__(self, seats: Iterable[str] = ()) -> None:
        self.logs = {seat: SeatLog() for seat in seats}

    def report(self, drift: Mapping[str, str] = {}) -> dict[str, SeatHealth]:
        return {
            seat: SeatHealth(
                state=log.state,
                ballots=log.ballots,
                faults=dict(log.faults),
                cancelled=log.cancelled,
                refusals=log.refusals,
                latency=sorted(recent)[len(recent) // 2] if (recent := list(log.recent)) else None,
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
            if log.is_failing and log.is_due_a_probe():
                log.is_probed, log.probes, log.passed_over = True, log.probes + 1, 0
                probed.append(seat)
            elif log.is_failing:
                log.passed_over += not log.is_probed
                failing.append(seat)
        return tuple(failing), tuple(probed)

    def end_probes(self, seats: Collection[str]) -> None:
        for seat in seats:
            self.logs[seat].is_probed, self.logs[seat].tried_at = False, time.monotonic()


class HealthWatcher:
    """Follows one decision's calls as they end, so that others learn of a hung seat before this one is over."""

    def __init__(self, health: Health) -> None:
        self._logs = health.logs
        self._began: dict[Call, float | None] = {}  # The open calls.
        self._refusals: dict[Call, int] = {}
        self._ceilings: dict[Call, float] = {}  # Of the calls whose cost is not yet counted.

    def __call__(self, happening: Event | Effect) -> None:
        call = getattr(happening, "call", None)
        if isinstance(happening, Ask):
            if happening.call.seat in self._logs:
                self._began[happening.call] = None
                self._ceilings[happening.call] = math.inf if happening.ceiling is None else happening.ceiling
        elif call not in self._began:
            return
        elif isinstance(happening, Started):
            self._began[call] = time.monotonic()
        elif isinstance(happening, Voted | Failed | Expired | Cancel):
            self._logs[call.seat].most_dollars += _most_dollars(happening, self._ceilings.pop(call))
            self._end(happening, self._logs[call.seat], self._began.pop(call))
        elif isinstance(happening, Refused) and (news := happening.times - self._refusals.get(call, 0)):
            self._refusals[call] = happening.times
            self._logs[call.seat].refusals += news
            if happening.times > 1:  # One refusal is only a server setting the pace.
                self._logs[call.seat].missed(is_outage=True)

    def close(self) -> None:
        """The calls that are open when a decision's caller goes away may be billed too."""
        for call, ceiling in self._ceilings.items():
            self._logs[call.seat].most_dollars += ceiling

    def _end(self, end: Voted | Failed | Expired | Cancel, log: SeatLog, began: float | None) -> None:
        if isinstance(end, Voted | Failed):
            log.tokens += end.usage.tokens
            log.dollars += end.usage.dollars
        if isinstance(end, Voted):
            log.answered(None if began is None else time.monotonic() - began)
        elif kind := end.kind if isinstance(end, Failed) else end.fault if isinstance(end, Cancel) else "timeout":
            log.failed(kind)
        else:
            log.cancelled += 1
            log.cancels += 1


def _most_dollars(end: Voted | Failed | Expired | Cancel, ceiling: float) -> float:
    match end:
        case Voted(usage=usage) | Failed(usage=usage) if usage.dollars:
            return usage.dollars
        case Failed(billed=False) | Cancel(fault="rate_limit"):
            return 0.0
    return ceiling
