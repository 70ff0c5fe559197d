"""Subjects for an app's own council, rule or protocol. Replies pass through its readers, and its jobs run."""

import itertools
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from consensus.answers.canonical import Unreadable
from consensus.answers.kinds import Choice, reader_for
from consensus.answers.reader import Reader
from consensus.council.council import Council
from consensus.driver.case import Case
from consensus.faults.injectors.answers import samples
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Invariant
from consensus.faults.simulator.prompts import QUESTION
from consensus.faults.simulator.scenario import Scenario, Setup, Value
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import LABELS, NUMBERS, Subject, fitting_settings, one_more, registered
from consensus.faults.simulator.veto_invariants import consenting
from consensus.faults.simulator.vote_invariants import CLAIMS
from consensus.machine.effects import Ask, Compute
from consensus.machine.events import Call
from consensus.machine.rules import Median, Quorum
from consensus.machine.settings import Rule
from consensus.plugins.registry import is_built_in
from consensus.protocol import Protocol
from consensus.tasks import invoke, run_sync

_VALUES = 5
_TRIES = 200


class _OwnSubject(Subject):
    """A protocol that keeps a built-in script is held to that script's invariants. Any other, to what it claims."""

    def __init__(self, protocol: Protocol) -> None:
        self.name = protocol.name
        self._results: dict[tuple[int, Compute], str | None] = {}
        kind = type(protocol)
        known = registered(Subject, "protocol")
        built_in_bases = [base for base in kind.__mro__ if base in known and is_built_in(base)]
        like: Any = built_in_bases[0]  # `Protocol` is one.
        self._like = known[like]() if like.script is kind.script else Subject()
        self._has_its_bound = like.most_calls is kind.most_calls
        self.shared_reasons = self._like.shared_reasons
        if isinstance(protocol.claims, str) or not set(protocol.claims) <= CLAIMS.keys():
            raise ValueError(f"claims lists some of {', '.join(CLAIMS)}, as in ('S2', 'L2'); got {protocol.claims!r}.")

    def ballot(self, turn: SeatCall) -> Value | None:
        value = turn.value()
        answer = _answer(turn.scenario)
        reader = turn.scenario.protocol.reader(turn.ask, answer)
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
            try:
                function = scenario.protocol.jobs(scenario.settings, scenario.seed, _answer(scenario))[job.call.phase]
                self._results[key] = json.dumps(run_sync(invoke(function, json.loads(job.argument))))
            except Exception:  # A driver reports this as a failed job too.
                self._results[key] = None
        return self._results[key]

    def answers_for(self, scenario: Scenario, ask: Ask, value: Any) -> Sequence[object]:
        return self._like.answers_for(scenario, ask, value)

    def sealed(self, call: Call, history: History) -> bool:
        return self._like.sealed(call, history)

    def skips_drafts(self, scenario: Scenario) -> bool:
        return self._like.skips_drafts(scenario)

    def most_calls(self, scenario: Scenario) -> int | None:
        return self._like.most_calls(scenario) if self._has_its_bound else None

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        if type(self._like) is Subject:
            return (*GENERIC, *(CLAIMS[guarantee] for guarantee in scenario.protocol.claims))
        return self._like.portable_invariants(scenario)

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *consenting("vote")) if type(self._like) is Subject else self._like.under_veto(scenario)


class CouncilSubject(_OwnSubject):
    """One council's settings and limits, with simulated seats."""

    def __init__(
        self, council: Council[Any], *, answers: Sequence[Any] | None = None, options: Iterable[str] | None = None
    ) -> None:
        if council.plan.reader is None and options is None:
            options = ["a", "b", "c"]
        self._case = Case(council.plan, QUESTION, options=options)
        super().__init__(self._case.plan.protocol)
        reader = self._case.reader
        self.values = _invented(reader) if answers is None else [_given(reader, answer) for answer in answers]
        if not self.values:
            raise ValueError("No valid answer could be made from the answer type. Pass a few as answers=[...].")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        case, plan = self._case, self._case.plan
        self._results.clear()
        values = rng.sample(self.values, len(self.values))
        return Setup(plan.protocol, plan.settings, values, list(plan.agents), case.limits(), case.reader)


class PluginSubject(_OwnSubject):
    """Any council that a protocol and a rule will serve."""

    share = 10

    def __init__(self, protocol: Protocol, rule: Rule | None = None) -> None:
        super().__init__(protocol)
        self._protocol = protocol.for_question(QUESTION)
        self._rule = rule
        self._label_reader = reader_for(Choice([label.key for label in LABELS]), None)
        self._number_reader = reader_for(float, None)

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        self._results.clear()
        rule = self._rule or rng.choice((Quorum, Quorum, Median))()
        try:
            settings = fitting_settings(rng, self._protocol.voters(seats), rule, self._protocol)
        except ValueError as refusal:
            return self.setup(rng, one_more(seats, refusal))
        if settings.estimate:
            return Setup(self._protocol, settings, NUMBERS, seats, reader=self._number_reader)
        return Setup(self._protocol, settings, LABELS, seats, reader=self._label_reader)


def _answer(scenario: Scenario) -> Reader[Any]:
    assert scenario.reader is not None
    return scenario.reader


def _given(reader: Reader[Any], answer: Any) -> Value:
    try:
        return Value(*reader.read(answer)[:2])
    except Unreadable as error:
        raise ValueError(f"answers holds {answer!r}, which the council cannot read: {error}.") from None


def _readings(reader: Reader[Any], seed: int, tries: int) -> Iterator[Value]:
    """A reader with no schema for the answer alone has one for the whole reply."""
    whole = not hasattr(reader, "schema")
    for data in itertools.islice(samples(reader.reply_schema if whole else reader.schema, seed), tries):
        try:
            reading = reader.read(data) if whole else reader.reading(reader.from_data(data), "", data)
            yield Value(reading.key, reading.value)
        except Exception:  # The app's validators and `agree_on` may refuse made-up data in any way.
            continue


def _invented(reader: Reader[Any]) -> list[Value]:
    return list({value.key: value for value in _readings(reader, 0, _TRIES)}.values())[:_VALUES]
