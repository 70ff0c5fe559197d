"""What an onlooker sees of a decision. It keeps its own books, and borrows none of the machine's counting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from consensus.faults.simulator.scenario import Scenario
from consensus.faults.simulator.seats import UNPRICED, cost
from consensus.machine.effects import Ask, Cancel, Compute, Effect, Finish
from consensus.machine.events import Call, Computed, Event, Expired, Failed, Refused, Resumed, Started, Voted, Waited
from consensus.machine.verdict import Verdict, Winner

MEASURES = ("tokens", "dollars")
ROUNDING = 1e-7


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
        self.refused: dict[Call, Refused] = {}  # The latest word on each open call.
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
        stale = False
        if isinstance(event, Resumed):
            if self.verdict is None:
                self.cut_off += len(self.open)
                self.open.clear()
                self.started.clear()
                self.refused.clear()
                for hearing in self.hearings.values():
                    hearing.asked_at.clear()
                    hearing.slow.clear()
                self.limits, self.clock_start = event.limits, time
                self.all_limits.append(event.limits)
        elif event is None:
            pass
        elif event.call is None:
            self.overdue = self.overdue or self.verdict is None
        elif isinstance(event, Waited):
            self._note_slow(event)
        elif event.call not in self.open:
            stale = True
        elif isinstance(event, Started):
            self.started[event.call] = time
        elif isinstance(event, Refused):
            self.refusals += event.times - (self.refused[event.call].times if event.call in self.refused else 0)
            self.refused[event.call] = event
            self.hearings[event.call.round, event.call.phase].slow.update([event.call.seat] * (event.times > 1))
        else:
            self._close(Failed(event.call, "timeout") if isinstance(event, Expired) else event, time)
        if isinstance(event, Refused | Waited):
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
                self.verdict, self.verdict_step = effect.verdict, len(self.steps) - 1

    def _note_slow(self, event: Waited) -> None:
        poll = event.call.round, event.call.phase
        slow = {"share": list(self.open), "hedge": [event.call], "patience": []}[event.name]
        self.hearings[poll].slow.update(c.seat for c in slow if c in self.open and (c.round, c.phase) == poll)

    def _cancel(self, cancel: Cancel) -> None:
        call, asked, refused = cancel.call, self.open.pop(cancel.call, None), self.refused.pop(cancel.call, None)
        self.dropped += [cancel] * bool(cancel.fault)
        if cancel.gives_up:
            self.hurried = True
            self.hearings[call.round, call.phase].silent.add(call.seat)
        if isinstance(asked, Ask) and refused and refused.waiting:
            self.unsent.append(asked)
            self._spend(asked, -1)

    def _spend(self, ask: Ask, times: int) -> None:
        if self.limits.budget is not None:
            price = cost(self.limits.ceilings, ask)
            for measure in MEASURES:
                self.spent[measure] += times * getattr(price, measure) if self.priced(ask.call.seat, measure) else 0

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
        self._spend(ask, 1)

    def _close(self, event: Voted | Failed | Computed, time: float) -> None:
        call = event.call
        self.refused.pop(call, None)
        asked = self.open.pop(call)
        if isinstance(asked, Compute) or isinstance(event, Computed):
            if isinstance(asked, Compute):
                self.jobs.append((asked, event.result if isinstance(event, Computed) else None))
            return
        if self.limits.budget is not None:
            for measure in MEASURES:
                if not self.priced(call.seat, measure):
                    self.spent[measure] += getattr(event.usage, measure)
                elif isinstance(event, Failed) and not event.billed:
                    self.spent[measure] -= getattr(cost(self.limits.ceilings, asked), measure)
        hearing = self.hearings[call.round, call.phase]
        if isinstance(event, Voted):
            hearing.ballots.setdefault(call.seat, event)
            hearing.heard_at.setdefault(call.seat, time)
            return
        failures = hearing.failures.setdefault(call.seat, [])
        failures.append(event)
        if event.permanent:
            self.retired.add(call.seat)
        is_final = event.permanent or (asked.has_veto and event.kind == "refusal")
        if is_final or len(failures) > self.scenario.settings.retries:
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
    def winner(self) -> Winner | None:
        result = self.verdict and self.verdict.result
        return result if isinstance(result, Winner) else None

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
        hearing = self.hearing(round, phase)
        return all(seat in hearing.ballots or seat in hearing.silent for seat in self.scenario.settings.seats)

    @property
    def limited(self) -> bool:
        """Whether a limit may have bound: the deadline passed, or a budget had no room for one more full round."""
        if self.overdue:
            return True
        calls = len(self.asks) + len(self.scenario.seats)
        for limits in self.all_limits:
            if limits.budget is None:
                continue
            if limits.budget.calls is not None and calls > limits.budget.calls:
                return True
            for measure in MEASURES:
                if (allowed := getattr(limits.budget, measure)) is not None:
                    ceilings = limits.ceilings.values()
                    if any(getattr(ceiling, f"{measure}_per_byte") for ceiling in ceilings):
                        return True  # Only the machine knows how many bytes it reserves for.
                    if calls * max(getattr(price, measure) or 0 for price in (UNPRICED, *ceilings)) >= allowed:
                        return True
        return False
