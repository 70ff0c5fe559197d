"""What `/metrics` says of the councils' seats. The figures are read from their health at each request."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple, get_args

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from consensus.driver.health import LATENCY_MARKS, SeatLog, State
from consensus.driver.plan import Plan

# prometheus_client's constant for "latest" has changed its version between releases. The text suits this one.
METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_COUNTERS = {
    "ballots": "Calls that gave a ballot.",
    "cancelled": "Calls that were cancelled once they were no longer needed.",
    "refusals": "Requests that a rate limit turned away.",
    "tokens": "Tokens that the seat reported.",
    "dollars": "Dollars that the seat reported.",
    "most_dollars": "Those, plus the ceiling of each call that reported no cost. +Inf if such a call had none.",
}
_BUCKETS = [*map(str, LATENCY_MARKS), "+Inf"]


def exposition(plans: Mapping[str, Plan], open_decisions: int, worker: int | None) -> bytes:
    """Each of several workers has its own counters, and any of them may answer."""
    registry = CollectorRegistry()  # The global one is the app's.
    registry.register(_Figures(plans, open_decisions, worker))
    return generate_latest(registry)


class _WatchedSeat(NamedTuple):
    labels: list[str]
    log: SeatLog
    has_drifted: bool


class _Figures(Collector):
    def __init__(self, plans: Mapping[str, Plan], open_decisions: int, worker: int | None) -> None:
        self._open_decisions = open_decisions
        self._worker = {} if worker is None else {"worker": str(worker)}
        self._labels = ["council", "seat", *self._worker]
        self._seats = [
            _WatchedSeat([council, seat, *self._worker.values()], log, _has_drifted(plan, seat))
            for council, plan in plans.items()
            for seat, log in plan.health.logs.items()
        ]

    def collect(self) -> Iterator[Metric]:
        yield self._open()
        yield self._states()
        yield self._drift()
        for name, meaning in _COUNTERS.items():
            yield self._total(name, meaning)
        yield self._faults()
        yield self._latencies()

    def _open(self) -> Metric:
        family = GaugeMetricFamily("consensus_open_decisions", "Decisions in progress.", labels=list(self._worker))
        family.add_metric(list(self._worker.values()), self._open_decisions)
        return family

    def _states(self) -> Metric:
        meaning = "1 for the state that the seat is in."
        family = GaugeMetricFamily("consensus_seat_state", meaning, labels=[*self._labels, "state"])
        for seat in self._seats:
            for state in get_args(State):
                family.add_metric([*seat.labels, state], 1 if state == seat.log.state else 0)
        return family

    def _drift(self) -> Metric:
        meaning = "1 once a drift alarm has named the seat."
        family = GaugeMetricFamily("consensus_seat_drift", meaning, labels=self._labels)
        for seat in self._seats:
            family.add_metric(seat.labels, 1 if seat.has_drifted else 0)
        return family

    def _total(self, name: str, meaning: str) -> Metric:
        family = CounterMetricFamily(f"consensus_seat_{name}_total", meaning, labels=self._labels)
        for seat in self._seats:
            family.add_metric(seat.labels, getattr(seat.log, name))
        return family

    def _faults(self) -> Metric:
        meaning = "Calls that gave no ballot, by kind of fault."
        family = CounterMetricFamily("consensus_seat_faults_total", meaning, labels=[*self._labels, "kind"])
        for seat in self._seats:
            for kind, times in dict(seat.log.faults).items():  # A copy, since another thread may add a kind.
                family.add_metric([*seat.labels, kind], times)
        return family

    def _latencies(self) -> Metric:
        meaning = "From the start of a call to its ballot."
        family = HistogramMetricFamily("consensus_seat_latency_seconds", meaning, labels=self._labels)
        for seat in self._seats:
            calls_up_to = accumulate(seat.log.latencies[place] for place in range(len(_BUCKETS)))
            family.add_metric(seat.labels, list(zip(_BUCKETS, calls_up_to, strict=True)), seat.log.seconds)
        return family


def _has_drifted(plan: Plan, seat: str) -> bool:
    if plan.drift is None or plan.drift.alarm is None:
        return False
    return seat in plan.drift.alarm.seats
