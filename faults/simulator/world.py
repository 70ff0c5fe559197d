"""A driver in virtual time. It runs the real machine, and checks the invariants after every step."""

import heapq
import itertools
import json
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional, Invariant, differences, is_wanted
from consensus.faults.simulator.prompts import PROMPTS, Prompter
from consensus.faults.simulator.scenario import Scenario
from consensus.faults.simulator.seats import respond
from consensus.faults.simulator.transcript import transcript
from consensus.machine.budget import Limits
from consensus.machine.effects import Ask, Compute, Effect, SetTimer, Wait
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
from consensus.machine.machine import Machine
from consensus.machine.plugin import Plugin
from consensus.machine.steps import ScriptError
from consensus.plugins.records import NotRestorable, stored_copy
from consensus.protocol import script_of

MOST_STEPS_PER_SEAT = 2000  # In each attempt at each round. Past this, the machine is taken to be looping.


class Violation(AssertionError):
    """A guarantee was broken. The message holds the transcript."""

    def __init__(self, guarantee: str, problem: str, *histories: History) -> None:
        told = "\n\nThe same seats, in another order:\n".join(map(transcript, histories))
        super().__init__(f"{guarantee} is broken: {problem}.\n\n{told}")
        self.guarantee, self.problem = guarantee, problem


def invariants_of(scenario: Scenario) -> Sequence[Invariant]:
    subject = scenario.subject
    if scenario.settings.veto is not None:
        own = subject.under_veto(scenario)
    elif scenario.prompts:
        own = subject.portable_invariants(scenario)
    else:
        own = subject.invariants(scenario)
    return [*own, *PROMPTS] if scenario.prompts else [*own]


def _as_restored(plugin: Plugin) -> Any:
    """As replay and Temporal would build it. One that they refuse is only ever resumed by the app, which has it."""
    try:
        return stored_copy(plugin)
    except (NotRestorable, TypeError):
        return plugin


class Referee:
    """Passes events to a machine, and raises `Violation` at the first step that breaks one of `guarantees`."""

    def __init__(self, scenario: Scenario, guarantees: Collection[str] | None = None) -> None:
        self.history = History(scenario)
        self._guarantees = guarantees
        self._all = [found for found in invariants_of(scenario) if self.enforces(found.guarantee)]
        self._each_step = [invariant for invariant in self._all if invariant.every_step]
        self._machine = self._new_machine()

    def enforces(self, guarantee: str) -> bool:
        return is_wanted(guarantee, self._guarantees) and guarantee not in self.history.scenario.given_up

    def tested(self) -> set[str]:
        history = self.history
        ran = [found for found in self._all if found.every_step or history.verdict is not None]
        return {
            found.guarantee
            for found in ran
            if not isinstance(found, Conditional) or f"claim {found.guarantee}" in history.notes
        }

    def _new_machine(self, stored: Callable[[Any], Any] = lambda plugin: plugin) -> Machine:
        scenario = self.history.scenario
        settings = replace(scenario.settings, rule=stored(scenario.settings.rule))
        script = script_of(stored(scenario.protocol), settings, scenario.seed)
        return Machine(script, scenario.limits, retries=scenario.settings.retries, seed=scenario.seed)

    def step(self, event: Event | None, time: float = 0.0) -> Sequence[Effect]:
        """`None` starts the machine."""
        history = self.history
        try:
            effects = self._machine.start() if event is None else self._machine.handle(event)
        except ScriptError:
            raise
        except Exception as error:
            history.record(time, event, [])
            raise Violation("L1", f"the machine raised {error!r}", history) from error
        history.record(time, event, effects)
        has_just_ended = history.verdict_step == len(history.steps) - 1
        due = self._all if has_just_ended else self._each_step
        for guarantee, check, _ in due:
            if problem := check(history):
                raise Violation(guarantee, problem, history)
        return effects

    def replay(self) -> None:
        """Replace the machine by one that is rebuilt from what a journal stores."""
        self._machine = machine = self._new_machine(_as_restored)
        for number, (_, event, effects, _) in enumerate(self.history.steps):
            if not isinstance(event, Started):
                again = machine.start() if event is None else machine.handle(event)
                if again != effects and self.enforces("S5"):
                    raise Violation("S5", f"step {number} had other effects when it was replayed", self.history)


class _World:
    """The seats, the network and the clock around one machine."""

    def __init__(self, scenario: Scenario, guarantees: Collection[str] | None) -> None:
        self.referee = Referee(scenario, guarantees)
        self._scenario = scenario
        self._network = scenario.network
        self._history = self.referee.history
        self._random = random.Random(scenario.network.seed).random
        self._prompter = Prompter(self._history) if scenario.prompts else None
        self._now = 0.0
        self._due: list[tuple[float, int, Event]] = []
        self._tickets = itertools.count()
        self._timers: dict[Call | None, int] = {}

    def run(self) -> History:
        history, scenario, due = self._history, self._scenario, self._due
        crashes = dict(self._network.crashes)
        attempts = scenario.settings.rounds * (1 + scenario.settings.retries)
        most_steps = MOST_STEPS_PER_SEAT * len(scenario.seats) * attempts
        self._deliver(None)
        while history.verdict is None and due and len(history.steps) < most_steps:
            if limits := crashes.pop(len(history.steps), None):
                self._crash(limits)
                continue
            self._now, ticket, event = heapq.heappop(due)
            if isinstance(event, Waited) or (isinstance(event, Started) and event.call in history.open):
                self._deliver(event)
            elif not isinstance(event, Expired) or self._timers.get(event.call) == ticket:
                self._arrive(event)
        if history.verdict is not None:
            self._aftermath()
        elif self.referee.enforces("L1"):
            problem = "the machine never stops" if due else "the machine waits for nothing, and has no outcome"
            raise Violation("L1", problem, history)
        return history

    def _arrive(self, event: Event) -> None:
        call = None if isinstance(event, Resumed) else event.call
        if call is not None and call not in self._history.open:
            if self._network.noisy or isinstance(event, Voted):
                self._history.notes.append("network stale")
                self._deliver(event)
            return
        if self._network.noisy and isinstance(event, Voted | Failed | Computed) and self._random() < 0.3:
            self._history.notes.append("network duplicate")
            echo = replace(event, key="0", value="0") if isinstance(event, Voted) and self._random() < 0.5 else event
            self._post(1.5 * self._random() ** 2, echo)
        self._deliver(event)

    def _crash(self, limits: Limits) -> None:
        self._history.notes.append("network resume")
        self._due.clear()
        self._now += self._random() * 2 * limits.deadline
        self.referee.replay()
        self._deliver(Resumed(limits))

    def _aftermath(self) -> None:
        """S1: whatever is still on its way must change nothing."""
        stragglers = [event for _, _, event in sorted(self._due)[:4]] if self._network.noisy else []
        for event in (*stragglers, Expired(None), Resumed(self._history.limits)):
            self.referee.step(event, self._now)

    def _post(self, timeouts: float, event: Event) -> None:
        heapq.heappush(self._due, (self._now + timeouts * self._history.limits.timeout, next(self._tickets), event))

    def _deliver(self, event: Event | None) -> None:
        for effect in self.referee.step(event, self._now):
            if isinstance(effect, SetTimer):
                ticket = self._timers[effect.call] = next(self._tickets)
                heapq.heappush(self._due, (self._now + effect.seconds, ticket, Expired(effect.call)))
            elif isinstance(effect, Wait):
                left = self._history.clock_start + self._history.limits.deadline - self._now
                seconds = left / 2 if effect.seconds is None else effect.seconds
                heapq.heappush(self._due, (self._now + seconds, next(self._tickets), effect.event))
            elif isinstance(effect, Ask):
                self._ask(effect)
            elif isinstance(effect, Compute):
                self._compute(effect)

    def _ask(self, ask: Ask) -> None:
        wait = self._network.queue * self._random()
        times = int(4 * self._random()) if self._network.refuses else 0
        if times:
            self._history.notes.append("network refusal")
            for number in range(1, times + 1):
                self._post(wait * number / (times + 1), RateLimited(ask.call, number, True, "too many requests"))
            self._post(wait, RateLimited(ask.call, times))
        self._post(wait, Started(ask.call))
        try:
            event, conduct, late = respond(self._scenario, ask)
            if self._prompter is not None:
                self._prompter.show(ask)
                if event is not None:
                    event = self._prompter.reread(ask, event)
        except Exception as error:
            raise Violation("L1", f"preparing the {ask.call.phase} request raised {error!r}", self._history) from error
        self._history.notes.append(f"seat {conduct}")
        if event is not None:
            arrival = wait + 0.01 + 0.98 * self._random()
            self._post(arrival + 1 if late else arrival, event)

    def _compute(self, job: Compute) -> None:
        self._post(0, Started(job.call))
        try:
            json.loads(job.argument)
        except (TypeError, ValueError):
            raise Violation("L1", f"the argument of the job {job.call.phase} is not JSON text", self._history) from None
        result = self._scenario.subject.job(self._scenario, job)
        if result is not None:
            self._post(0.01 * self._random(), Computed(job.call, result))
        elif self._scenario.seed % 2:
            self._post(0.01 * self._random(), Failed(job.call, "error", "the job raised"))


def run(scenario: Scenario, guarantees: Collection[str] | None = None, *, compare: bool = True) -> History:
    """Simulate one decision, and raise `Violation` if it breaks one of `guarantees` (by default, any).

    With `compare`, it is also replayed, and then run again in another order, for S4 and S5.
    """
    world = _World(scenario, guarantees)
    history, referee = world.run(), world.referee
    if compare and (referee.enforces("S4") or referee.enforces("S5")):
        referee.replay()
        twin = _World(scenario.twin(), guarantees).run()
        if not history.limited:
            history.notes.append("claim S5")
        if any(scenario.subject.sealed(ask.call, history) for ask in history.asks):
            history.notes.append("claim S4")
        for guarantee, problem in differences(history, twin):
            if referee.enforces(guarantee):
                raise Violation(guarantee, problem, history, twin)
    history.tested = referee.tested()
    return history
