"""What an onlooker sees of a decision. It keeps its own books, and borrows none of the machine's counting."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from consensus.faults.simulator.scenario import Scenario
from consensus.faults.simulator.seats import UNPRICED, cost
from consensus.machine.budget import Limits
from consensus.machine.effects import Ask, Cancel, Compute, Effect, Finish
from consensus.machine.events import (
    Call,
    Computed,
    Event,
    Expired,
    Failed,
    RateLimited,
    Resumed,
    Started,
    Voted,
    Waited,
)
from consensus.machine.settings import Settings
from consensus.machine.verdict import Verdict, Winner

MEASURES = ("tokens", "dollars")
ROUNDING = 1e-7
REASON_CHARS = 280  # As much of a reason as the manual lets another seat see.


def top_two(counts: Iterable[int]) -> tuple[int, int]:
    """The two highest, with 0 for any that is missing."""
    ranked = [*sorted(counts, reverse=True), 0, 0]
    return ranked[0], ranked[1]


class Step(NamedTuple):
    """An event, or `None` for the start, and the machine's answer. A `stale` event names no open call."""

    time: float
    event: Event | None
    effects: Sequence[Effect]
    stale: bool


@dataclass(slots=True)
class Hearing:
    """One phase of one round. A `silent` seat has used up its attempts, has failed for good, or was given up."""

    silent: set[str]
    asks: dict[str, Ask] = field(default_factory=dict)  # Each seat's first.
    ballots: dict[str, Voted] = field(default_factory=dict)
    failures: dict[str, list[Failed]] = field(default_factory=dict)
    asked_at: dict[str, float] = field(default_factory=dict)  # When each seat was first asked, or asked after a crash.
    heard_at: dict[str, float] = field(default_factory=dict)
    slow: set[str] = field(default_factory=set)  # Seats that a staged poll need no longer count on.

    def keys(self) -> list[str]:
        return [ballot.key for ballot in self.ballots.values()]

    def counts(self) -> Counter[str]:
        return Counter(self.keys())

    def top(self) -> int:
        """The most ballots that any key has."""
        keys = self.keys()
        return max(map(keys.count, keys), default=0)

    def unheard(self, seats: Iterable[str]) -> set[str]:
        """Those of `seats` that have no ballot, and might yet give one."""
        return set(seats) - self.ballots.keys() - self.silent

    @property
    def first_ask(self) -> Ask:
        return next(iter(self.asks.values()))

    @property
    def brief(self) -> Mapping[str, Any]:
        """The one that the poll opened with."""
        return self.first_ask.brief

    def declined(self, seat: str) -> list[str]:
        """What `seat` said that was no ballot, and may be a refusal."""
        return [failure.detail for failure in self.failures.get(seat, ()) if failure.kind == "refusal"]


class History:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.steps: list[Step] = []
        self.hearings: dict[tuple[int, str], Hearing] = {}  # By round and phase, in order of opening.
        self.asks: list[Ask] = []
        self.new_asks: list[Ask] = []  # Those of the last step.
        self.jobs: list[tuple[Compute, str | None]] = []  # Each job that ended, with its result.
        self.open: dict[Call, Ask | Compute] = {}
        self.started: dict[Call, float] = {}
        self.asked_at: dict[Call, float] = {}
        self.refused: dict[Call, RateLimited] = {}  # The latest word on each open call.
        self.refusals = 0
        self.unsent: list[Ask] = []  # Calls that ended while they waited out a refusal, and so do not count.
        self.dropped: list[Cancel] = []  # Calls that were cancelled as a fault.
        self.hurried = False  # Whether a poll went on without a straggler.
        self.had_slow_calls = False
        self.retired: set[str] = set()
        self.verdict: Verdict | None = None
        self.verdict_step: int | None = None
        self.limits = scenario.limits
        self.all_limits = [scenario.limits]
        self.clock_start = 0.0
        self.overdue = False
        self.cut_off = 0  # Calls that a crash of the coordinator interrupted.
        self.spent = dict.fromkeys(MEASURES, 0.0)
        self.notes: list[str] = []  # What occurred, for a run's coverage report.
        self.tested: set[str] = set()  # The guarantees that something here could have broken.
        self.breaches: list[str] = []  # With real prompts: what one seat managed to do to another's.
        self.requests: dict[Call, str] = {}  # With real prompts: all that each call showed its agent.

    def record(self, time: float, event: Event | None, effects: Sequence[Effect]) -> None:
        stale = self._is_stale(event)
        if event is not None and not stale:
            self._hear(event, time)
        if isinstance(event, RateLimited | Waited):
            self.had_slow_calls |= any(hearing.slow for hearing in self.hearings.values())
        self.steps.append(Step(time, event, effects, stale))
        self.new_asks = []
        for effect in effects:
            if isinstance(effect, Ask):
                self._ask(effect, time)
            elif isinstance(effect, Compute):
                self.open[effect.call] = effect
            elif isinstance(effect, Cancel):
                self._cancel(effect)
            elif isinstance(effect, Finish) and self.verdict is None:
                self.verdict = effect.verdict
                self.verdict_step = len(self.steps) - 1

    def _is_stale(self, event: Event | None) -> bool:
        if event is None or isinstance(event, Resumed | Waited):
            return False
        return event.call is not None and event.call not in self.open

    def _hear(self, event: Event, time: float) -> None:
        if isinstance(event, Resumed):
            if self.verdict is None:
                self._resume(event.limits, time)
        elif event.call is None:
            if self.verdict is None:
                self.overdue = True
        elif isinstance(event, Waited):
            self._note_slow(event)
        elif isinstance(event, Started):
            self.started[event.call] = time
        elif isinstance(event, RateLimited):
            self._note_refusal(event)
        elif isinstance(event, Expired):
            self._close(Failed(event.call, "timeout"), time)
        else:
            self._close(event, time)

    def _resume(self, limits: Limits, time: float) -> None:
        self.cut_off += len(self.open)
        self.open.clear()
        self.started.clear()
        self.refused.clear()
        for hearing in self.hearings.values():
            hearing.asked_at.clear()
            hearing.slow.clear()
        self.clock_start = time
        self.limits = limits
        self.all_limits.append(limits)

    def _note_refusal(self, event: RateLimited) -> None:
        call = event.call
        counted = self.refused[call].times if call in self.refused else 0
        self.refusals += event.times - counted
        self.refused[call] = event
        if event.times > 1:
            self.hearings[call.round, call.phase].slow.add(call.seat)

    def _note_slow(self, event: Waited) -> None:
        poll = event.call.round, event.call.phase
        slow = {"share": list(self.open), "hedge": [event.call], "patience": []}[event.name]
        self.hearings[poll].slow.update(c.seat for c in slow if c in self.open and (c.round, c.phase) == poll)

    def _cancel(self, cancel: Cancel) -> None:
        call = cancel.call
        asked = self.open.pop(call, None)
        refused = self.refused.pop(call, None)
        if cancel.fault:
            self.dropped.append(cancel)
        if cancel.gives_up:
            self.hurried = True
            self.hearings[call.round, call.phase].silent.add(call.seat)
        if isinstance(asked, Ask) and refused and refused.waiting:
            self.unsent.append(asked)
            for measure, price in self._price(asked).items():
                self.spent[measure] -= price

    def _price(self, ask: Ask) -> dict[str, float]:
        """What a budget must set aside for the call, in each measure for which its seat has a ceiling."""
        if self.limits.budget is None:
            return {}
        price = cost(self.limits.ceilings, ask)
        return {measure: getattr(price, measure) for measure in MEASURES if self.priced(ask.call.seat, measure)}

    def _ask(self, ask: Ask, time: float) -> None:
        call = ask.call
        hearing = self.hearings.get((call.round, call.phase))
        if hearing is None:
            hearing = self.hearings[call.round, call.phase] = Hearing(set(self.retired))
        hearing.asks.setdefault(call.seat, ask)
        self.open[call] = ask
        self.asks.append(ask)
        self.new_asks.append(ask)
        self.asked_at[call] = time
        hearing.asked_at.setdefault(call.seat, time)
        for measure, price in self._price(ask).items():
            self.spent[measure] += price

    def _close(self, event: Voted | Failed | Computed, time: float) -> None:
        call = event.call
        self.refused.pop(call, None)
        asked = self.open.pop(call)
        if isinstance(asked, Compute):
            self.jobs.append((asked, event.result if isinstance(event, Computed) else None))
        elif isinstance(event, Voted):
            self._settle(asked, event)
            hearing = self.hearings[call.round, call.phase]
            hearing.ballots.setdefault(call.seat, event)
            hearing.heard_at.setdefault(call.seat, time)
        elif isinstance(event, Failed):
            self._settle(asked, event)
            self._note_failure(asked, event)

    def _settle(self, ask: Ask, event: Voted | Failed) -> None:
        if self.limits.budget is None:
            return
        for measure in MEASURES:
            if not self.priced(ask.call.seat, measure):
                self.spent[measure] += getattr(event.usage, measure)
            elif isinstance(event, Failed) and not event.billed:
                self.spent[measure] -= self._price(ask)[measure]

    def _note_failure(self, ask: Ask, failure: Failed) -> None:
        call = ask.call
        hearing = self.hearings[call.round, call.phase]
        failures = hearing.failures.setdefault(call.seat, [])
        failures.append(failure)
        if failure.permanent:
            self.retired.add(call.seat)
        is_final = failure.permanent or (ask.has_veto and failure.kind == "refusal")
        if is_final or len(failures) > self.settings.retries:
            hearing.silent.add(call.seat)

    def priced(self, seat: str, measure: str) -> bool:
        return getattr(self.limits.ceilings.get(seat), measure, None) is not None

    @property
    def calls(self) -> int:
        """Those that count for S6 and L1."""
        return len(self.asks) - len(self.unsent)

    @property
    def suspects(self) -> set[str]:
        """Seats that may be asked last, or not at all, for having failed in earlier decisions."""
        return {*self.scenario.limits.failing, *self.scenario.limits.probed}

    @property
    def settings(self) -> Settings:
        return self.scenario.settings

    @property
    def outcome(self) -> Verdict:
        """The verdict, for a check that runs only once there is one."""
        assert self.verdict is not None
        return self.verdict

    @property
    def winner(self) -> Winner | None:
        if self.verdict is not None and isinstance(self.verdict.result, Winner):
            return self.verdict.result
        return None

    @property
    def has_failed_job(self) -> bool:
        return any(result is None for _, result in self.jobs)

    @property
    def had_budget(self) -> bool:
        return any(limits.budget for limits in self.all_limits)

    def jobs_named(self, name: str) -> list[tuple[Compute, str | None]]:
        return [(job, result) for job, result in self.jobs if job.call.phase == name]

    def rounds(self, phase: str = "vote") -> dict[int, Hearing]:
        """The hearings of one phase, by round."""
        return {number: hearing for (number, its_phase), hearing in self.hearings.items() if its_phase == phase}

    def hearing(self, round: int, phase: str = "vote") -> Hearing:
        """An empty one if nobody was asked."""
        return self.hearings.get((round, phase)) or Hearing(set(self.retired))

    def honest_ballots(self, round: int, phase: str = "vote") -> list[Voted]:
        seats = self.scenario.seats
        return [ballot for seat, ballot in self.hearing(round, phase).ballots.items() if not seats[seat].lies]

    def faulty(self, round: int, phase: str = "vote") -> set[str]:
        """Voters that lie, or were given every chance of a ballot and have none."""
        return {*self.scenario.liars, *self.hearing(round, phase).silent.intersection(self.scenario.settings.seats)}

    def complete(self, round: int, phase: str = "vote") -> bool:
        """Whether every voter has a ballot or is silent."""
        return not self.hearing(round, phase).unheard(self.settings.seats)

    @property
    def limited(self) -> bool:
        """Whether a limit may have bound: the deadline passed, or a budget had no room for one more full round."""
        calls = len(self.asks) + len(self.scenario.seats)
        return self.overdue or any(_may_not_pay_for(calls, limits) for limits in self.all_limits)


def _may_not_pay_for(calls: int, limits: Limits) -> bool:
    if limits.budget is None:
        return False
    if limits.budget.calls is not None and calls > limits.budget.calls:
        return True
    ceilings = limits.ceilings.values()
    for measure in MEASURES:
        allowed = getattr(limits.budget, measure)
        if allowed is None:
            continue
        if any(getattr(ceiling, f"{measure}_per_byte") for ceiling in ceilings):
            return True  # Only the machine knows how many bytes it reserves for.
        dearest = max(getattr(price, measure) or 0 for price in (UNPRICED, *ceilings))
        if calls * dearest >= allowed:
            return True
    return False
