"""Every way that a small vote can go: each seat gives any value or fails, in any order, and any f of them lie.

Two reductions keep it finite in practice. Orders that have delivered the same replies, and have the same calls open,
are followed as one. And of the first rounds that differ only by renaming seats or labels, one goes on to the second.
"""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import result_of
from consensus.faults.simulator.scenario import TIMEOUT, Scenario, Seat
from consensus.faults.simulator.subject import LABELS, NUMBERS, VoteSubject
from consensus.faults.simulator.world import Referee, Violation
from consensus.machine.budget import Limits
from consensus.machine.effects import Ask
from consensus.machine.events import Call, Computed, Failed, Voted
from consensus.machine.rules import Lottery, Median, Plurality, Quorum
from consensus.machine.settings import Settings
from consensus.protocol import Protocol

VALUES = 3
FAILS = VALUES  # A reply is the place of a value, or this.

Replies = tuple[tuple[Call, int], ...]


def small_settings(size: int, rounds: int) -> Iterator[Settings]:
    """Every legal quorum, tolerate and stable, under each of the four basic rules."""
    seats = [f"s{place}" for place in range(1, size + 1)]
    for quorum in range(size // 2 + 1, size + 1):
        tolerable = range(min(quorum - 1, size - quorum) + 1)
        rules = (Quorum(), Plurality(), Median(), Lottery())
        for f, stable, rule in itertools.product(tolerable, range(1, rounds + 1), rules):
            estimate = isinstance(rule, Median)
            yield Settings.of(
                seats, rule, quorum=quorum, tolerate=f, rounds=rounds, stable=stable, retries=0, estimate=estimate
            )


class Searched(NamedTuple):
    steps: int
    decided: int  # The steps that ended in a decided value.


def exhaust(settings: Settings, guarantees: Collection[str] | None = None) -> Searched:
    """Search `settings`, staged and not. Returns how much was checked, or raises `Violation`."""
    search = _Search(guarantees)
    for staged in (False, True):
        search.explore(replace(settings, staged=staged))
    return Searched(search.steps, search.decided)


class _Search:
    def __init__(self, guarantees: Collection[str] | None) -> None:
        self._guarantees = guarantees
        self._results: dict[object, tuple[Any, History]] = {}
        self.steps = 0
        self.decided = 0

    def explore(self, settings: Settings) -> None:
        scenario = Scenario(
            subject=VoteSubject(),
            protocol=Protocol(),
            settings=settings,
            values=(NUMBERS if settings.estimate else LABELS)[:VALUES],
            seats=dict.fromkeys(settings.seats, Seat()),
            limits=Limits(timeout=TIMEOUT, deadline=10 * TIMEOUT),
        )
        seen: set[object] = set()
        paths: list[Replies] = [()]
        while paths:
            path = paths.pop()
            history = self._play(scenario, path)
            self.steps += 1
            if history.winner is not None:
                self.decided += 1
            state = (frozenset(path), frozenset(history.open))
            number = path[-1][0].round if path else 1
            goes_on = any(call.round > number for call in history.open)
            if history.verdict is not None or goes_on:
                self._compare(history, path, number)
            if history.verdict is not None:
                self._blame(history)
            elif not history.open and self._enforces("L1"):
                raise Violation("L1", "the machine waits for nothing, and has no outcome", history)
            elif state not in seen and (not goes_on or _stands_for_its_kind(path, settings)):
                seen.add(state)
                paths += [(*path, (call, reply)) for call in history.open for reply in range(FAILS + 1)]

    def _enforces(self, guarantee: str) -> bool:
        return self._guarantees is None or guarantee in self._guarantees

    def _play(self, scenario: Scenario, path: Replies) -> History:
        """A script is a generator, which cannot be copied, so each path is played from the start."""
        referee = Referee(scenario, self._guarantees)
        referee.step(None)
        for call, reply in path:
            if reply == FAILS:
                referee.step(Failed(call, "error", "it failed"))
            else:
                value = scenario.values[reply]
                referee.step(Voted(call, value.key, value.json, call.seat, unit=value.unit))
            for job in [call for call in referee.history.open if not call.seat]:
                referee.step(Computed(job, "7"))
        return referee.history

    def _compare(self, history: History, path: Replies, number: int) -> None:
        """S5: a round must end the same way for the same replies, including those that it did not wait for."""
        if not self._enforces("S5"):
            return
        heard = {call.seat: reply for call, reply in path if call.round == number}
        earlier = frozenset(reply for reply in path if reply[0].round < number)
        choices = [[heard[seat]] if seat in heard else range(FAILS + 1) for seat in history.scenario.settings.seats]
        facts: list[tuple[Call | None, str | Ask]] = [(None, result_of(history) if history.verdict else "goes on")]
        facts += [(ask.call, ask) for ask in history.asks if ask.call.round > number]
        for replies, (about, fact) in itertools.product(itertools.product(*choices), facts):
            first, other = self._results.setdefault((earlier, replies, about), (fact, history))
            if first != fact:
                raise Violation("S5", f"the same replies led to both {fact} and {first}", history, other)

    def _blame(self, history: History) -> None:
        """Check the outcome again for each set of seats that may have been lying."""
        scenario = history.scenario
        invariants = [
            invariant
            for invariant in scenario.subject.invariants(scenario)
            if invariant.guarantee in ("S2", "S3", "L2", "L3") and self._enforces(invariant.guarantee)
        ]
        for size in range(1, scenario.settings.tolerate + 1):
            for liars in itertools.combinations(scenario.seats, size):
                history.scenario = replace(scenario, seats={**scenario.seats, **dict.fromkeys(liars, Seat("lie"))})
                for guarantee, check, _ in invariants:
                    if problem := check(history):
                        raise Violation(guarantee, problem, history)
        history.scenario = scenario


def _stands_for_its_kind(path: Replies, settings: Settings) -> bool:
    replies = [reply for _, reply in sorted(path)]
    counts = [replies.count(place) for place in range(VALUES)]
    return replies == sorted(replies) and (settings.estimate or counts == sorted(counts, reverse=True))
