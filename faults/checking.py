"""The simulator's checks, for a council of the user's own. No agent is called."""

import itertools
import json
import random
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from consensus.answers.canonical import Unreadable
from consensus.answers.reader import Reader
from consensus.council.case import Case
from consensus.council.council import Council
from consensus.driver.tasks import invoke, run_sync
from consensus.faults.injectors.answers import samples
from consensus.faults.simulator.campaign import Coverage
from consensus.faults.simulator.invariants import GENERIC, LIVENESS, SAFETY, Invariant
from consensus.faults.simulator.scenario import Scenario, Setup, Value, draw_scenario
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, VoteSubject
from consensus.faults.simulator.world import Violation, run
from consensus.machine.effects import Compute
from consensus.protocols import Protocol

_VALUES = 5
_TRIES = 200


class CouncilSubject(Subject):
    """One council's settings and limits, with simulated seats. Replies pass through its own readers."""

    def __init__(
        self, council: Council[Any], *, answers: Sequence[Any] | None = None, options: Iterable[str] | None = None
    ) -> None:
        plan = council.plan
        if plan.reader is None and options is None:
            options = ["a", "b", "c"]
        self._case = Case(plan, "A simulated question.", options=options)
        self._plan = plan = self._case.plan
        self._plain = type(plan.protocol).script is Protocol.script
        self._results: dict[tuple[int, Compute], str | None] = {}
        self.name = plan.protocol.name
        reader = self._case.reader
        self._values = _invented(reader) if answers is None else [_given(reader, answer) for answer in answers]
        if not self._values:
            raise ValueError("No valid answer could be made from the answer type. Pass a few as answers=[...].")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        plan = self._plan
        self._results.clear()
        values = rng.sample(self._values, len(self._values))
        return Setup(plan.protocol, plan.settings, values, list(plan.agents), self._case.limits())

    def ballot(self, turn: SeatCall) -> Value | None:
        value, answer = turn.value(), self._case.reader
        reader = self._plan.protocol.reader(turn.ask, answer)
        if reader is answer:
            return value
        # Seats that hold one value send the same reply, so that they can agree in any phase.
        place = turn.scenario.values.index(value)
        return next(_readings(reader, turn.scenario.seed + place, 10), None)

    def job(self, scenario: Scenario, job: Compute) -> str | None:
        """The protocol's own jobs run, once for each argument. Only the lottery's secret draw is replaced."""
        if job.call.phase == "draw":
            return super().job(scenario, job)
        key = (scenario.seed, job)
        if key not in self._results:
            function = scenario.protocol.jobs(scenario.settings, scenario.seed, self._case.reader)[job.call.phase]
            try:
                self._results[key] = json.dumps(run_sync(invoke(function, json.loads(job.argument))))
            except Exception:  # A driver reports this as a failed job too.
                self._results[key] = None
        return self._results[key]

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return VoteSubject().invariants(scenario) if self._plain else GENERIC


def _given(reader: Reader[Any], answer: Any) -> Value:
    try:
        return Value(*reader.read(answer)[:2])
    except Unreadable as error:
        raise ValueError(f"answers holds {answer!r}, which the council cannot read: {error}.") from None


def _readings(reader: Reader[Any], seed: int, tries: int) -> Iterator[Value]:
    for data in itertools.islice(samples(reader.schema, seed), tries):
        try:
            yield Value(*reader.reading(reader.from_data(data), "", data)[:2])
        except Exception:  # The app's validators and `agree_on` may refuse made-up data in any way.
            continue


def _invented(reader: Reader[Any]) -> list[Value]:
    return list({value.key: value for value in _readings(reader, 0, _TRIES)}.values())[:_VALUES]


def check(
    council: Council[Any] | Subject,
    *,
    runs: int = 1000,
    seed: int = 0,
    answers: Sequence[Any] | None = None,
    options: Iterable[str] | None = None,
    guarantees: Collection[str] = (*SAFETY, *LIVENESS),
) -> Coverage:
    """Simulate `runs` decisions with faulty seats, and raise `Violation` if one breaks any of `guarantees`.

    Seats choose among `answers`, which by default are made up from the answer type.
    """
    if not isinstance(council, Council | Subject):
        raise ValueError("check takes a Council. To check a rule or a protocol, build a council with it.")
    if not guarantees or not set(guarantees) <= {*SAFETY, *LIVENESS}:
        raise ValueError(f"guarantees lists some of {', '.join((*SAFETY, *LIVENESS))}; got {guarantees!r}.")
    if type(runs) is not int or runs < 1:
        raise ValueError(f"runs must be a whole number from 1 up; got {runs!r}.")
    subject = council if isinstance(council, Subject) else CouncilSubject(council, answers=answers, options=options)
    coverage, began = Coverage(), time.process_time()
    for number in range(seed, seed + runs):
        rng = random.Random(number)
        try:
            coverage.count(run(draw_scenario(rng, subject, tolerable=rng.random() < 0.4), guarantees))
        except Violation as violation:
            violation.add_note(f"\nRepeat it by passing runs=1, seed={number} to check.")
            raise
    coverage.seconds = time.process_time() - began
    return coverage
