"""The public face: agents and settings in, one outcome per question out."""

from __future__ import annotations

import math
import os
import re
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar, Unpack, cast, overload

from consensus.agent import Agent, Question
from consensus.answers.kinds import Answer, Estimate, Options, reader_for
from consensus.answers.reader import AgreeOn, Reader
from consensus.answers.scalars import NumberReader
from consensus.driver.batch import Item, decide_many
from consensus.driver.case import Case
from consensus.driver.decide import decide
from consensus.driver.drift import DriftWatch
from consensus.driver.health import Health, SeatHealth
from consensus.driver.plan import Plan, derived_deadline, seat_agents, shared_models, with_veto_keys
from consensus.driver.veto import Veto, consent_for
from consensus.journal.store import Journal
from consensus.learning.calibration.run import calibrate, from_journal
from consensus.learning.calibration.survey import Example
from consensus.machine.budget import Budget
from consensus.machine.rules import Median, Quorum
from consensus.machine.settings import Rule, Settings
from consensus.outcome import Outcome
from consensus.protocol import Protocol
from consensus.rules.calibrated import Profile
from consensus.tasks import blocking, run_sync

if TYPE_CHECKING:
    from typing_extensions import TypeForm

FOREVER_SECONDS = 1e9  # A longer limit is cut to this, so that sums of limits stay finite.

T = TypeVar("T")
Init = TypeVar("Init", bound=Callable[..., None])
Agents = Mapping[str, Agent] | Iterable[Agent]


class _Keywords(TypedDict, total=False):
    agree_on: AgreeOn
    quorum: int | None
    tolerate: int | None
    rule: Rule | None
    protocol: Protocol | None
    rounds: int | None
    stable: int
    retries: int
    timeout: float
    deadline: float | None
    staged: bool
    wait_for_all: bool
    budget: Budget | None
    journal: str | os.PathLike[str] | None
    seed: int
    temporal: str | None
    patience: float | None
    skip_failing: bool | None
    veto: Veto | None


def _noting_what_is_stated(init: Init) -> Init:
    """Inside `init`, a keyword that was given its default looks like one that was left out."""

    @wraps(init)
    def noting(self: Council[Any], *args: Any, **keywords: Any) -> None:
        self._stated = frozenset(name for name, value in keywords.items() if value is not None)
        init(self, *args, **keywords)

    return cast(Init, noting)


class Council(Generic[T]):
    """A roster of agents and the settings by which they decide. docs/reference/council.md explains each setting."""

    _stated: frozenset[str]

    @overload
    def __init__(self, agents: Agents, *, answer: TypeForm[T], **settings: Unpack[_Keywords]) -> None: ...
    @overload
    def __init__(self, agents: Agents, *, answer: Answer[T], **settings: Unpack[_Keywords]) -> None: ...
    @overload
    def __init__(self: Council[Any], agents: Agents, *, answer: object, **settings: Unpack[_Keywords]) -> None: ...
    @_noting_what_is_stated
    def __init__(
        self,
        agents: Agents,
        *,
        answer: object,
        agree_on: AgreeOn = None,
        quorum: int | None = None,
        tolerate: int | None = None,
        rule: Rule | None = None,
        protocol: Protocol | None = None,
        rounds: int | None = None,
        stable: int = 1,
        retries: int = 1,
        timeout: float = 60.0,
        deadline: float | None = None,
        staged: bool = False,
        wait_for_all: bool = False,
        budget: Budget | None = None,
        journal: str | os.PathLike[str] | None = None,
        seed: int = 0,
        temporal: str | None = None,
        patience: float | None = None,
        skip_failing: bool | None = None,
        veto: Veto | None = None,
    ) -> None:
        agree_on = blocking(agree_on) if callable(agree_on) else agree_on
        seats, reader = seat_agents(agents), reader_for(answer, agree_on)
        _expect("rule", rule, Rule, "Plurality()")
        _expect("protocol", protocol, Protocol, "Deliberation()")
        _expect("budget", budget, Budget, "Budget(calls=10)")
        _expect("veto", veto, Veto, 'Veto(["safety"])')
        if temporal is not None and not re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}", str(temporal)):
            raise ValueError(f"temporal={temporal!r} is not an address. Write it as HOST:PORT, like localhost:7233.")
        rule = rule or (Median() if isinstance(answer, Estimate) else Quorum())
        protocol = _protocol_for(answer, protocol)
        estimate = isinstance(answer, Estimate) or (isinstance(rule, Median) and isinstance(reader, NumberReader))
        if estimate and agree_on is not None:
            raise ValueError("An estimate is compared as a number, so leave out agree_on. Use step= to round it.")
        settings = Settings.of(
            protocol.voters(list(seats)),
            rule,
            quorum=quorum,
            tolerate=tolerate,
            rounds=protocol.rounds_under(rule, stable) if rounds is None else rounds,
            stable=stable,
            retries=retries,
            staged=staged,
            wait_for_all=wait_for_all,
            estimate=estimate,
            seed=seed,
        )
        settings = replace(settings, models=shared_models(seats))
        if veto is not None:
            _check_veto(veto, answer, reader, estimate=estimate)
            settings = replace(settings, veto=consent_for(veto, settings.seats))
        protocol.check(settings)
        timeout = _seconds("timeout", timeout)
        # For the library's own front ends. It is no part of the public interface.
        self.plan = Plan(
            agents=seats,
            answer=answer,
            agree_on=agree_on,
            reader=reader,
            settings=settings,
            protocol=protocol,
            timeout=timeout,
            deadline=derived_deadline(settings, protocol, timeout)
            if deadline is None
            else _seconds("deadline", deadline),
            budget=budget,
            journal=None if journal is None else Journal(journal),
            temporal=temporal,
            patience=None if patience is None else _seconds("patience", patience, may_be_zero=True),
            skip_failing=None if skip_failing is None else bool(skip_failing),
            veto=veto,
            stated=self._stated,
            health=Health(seats),
            drift=DriftWatch(settings.seats),
        )
        if veto is not None and reader is not None:
            self.plan = with_veto_keys(self.plan, reader)
        for plugin in self.plan.plugins:
            plugin.check_plan(self.plan)

    @property
    def seats(self) -> tuple[str, ...]:
        return tuple(self.plan.agents)

    @property
    def quorum(self) -> int:
        return self.plan.settings.quorum

    @property
    def tolerate(self) -> int:
        return self.plan.settings.tolerate

    def health(self) -> dict[str, SeatHealth]:
        """Each seat's state, latency, faults, cost and drift, over this council's decisions in this process."""
        return self.plan.seat_health()

    def __repr__(self) -> str:
        return f"<Council of {len(self.seats)}: quorum={self.quorum}, tolerate={self.tolerate}>"

    async def decide(
        self,
        question: Question,
        *,
        id: str | int | None = None,
        options: Options | None = None,
        private: Mapping[str, str] | None = None,
        context: Any = None,
        retry_undecided: bool = False,
    ) -> Outcome[T]:
        """Decide one question. Whatever the agents do, this returns an outcome within the deadline."""
        case = Case(
            self.plan,
            question,
            id=id,
            options=options,
            private=private,
            context=context,
            retry_undecided=retry_undecided,
        )
        return await decide(case)

    def decide_many(
        self,
        items: Iterable[Item],
        *,
        concurrency: int = 8,
        budget: Budget | None = None,
        retry_undecided: bool = False,
    ) -> AsyncGenerator[Outcome[T], None]:
        """One outcome per item, in their order. An item is a question, or a dict of the arguments of `decide`.

        `budget` covers them all. Once it is spent, the items that remain come back `Undecided`, at no cost.
        """
        return decide_many(self.plan, items, concurrency=concurrency, budget=budget, retry_undecided=retry_undecided)

    def decide_sync(
        self,
        question: Question,
        *,
        id: str | int | None = None,
        options: Options | None = None,
        private: Mapping[str, str] | None = None,
        context: Any = None,
        retry_undecided: bool = False,
    ) -> Outcome[T]:
        """`decide` for blocking code. It also works where a loop is already running, as in a notebook."""
        return run_sync(
            self.decide(
                question, id=id, options=options, private=private, context=context, retry_undecided=retry_undecided
            )
        )

    async def calibrate(
        self,
        examples: Iterable[Example],
        *,
        concurrency: int = 8,
        budget: Budget | None = None,
        retry_failed: bool = False,
    ) -> Profile:
        """Put each `(question, gold)` to every seat alone, and learn how much to trust each. A journal resumes it."""
        return await calibrate(self.plan, examples, concurrency=concurrency, budget=budget, retry_failed=retry_failed)

    def calibrate_sync(
        self,
        examples: Iterable[Example],
        *,
        concurrency: int = 8,
        budget: Budget | None = None,
        retry_failed: bool = False,
    ) -> Profile:
        """`calibrate` for blocking code."""
        return run_sync(self.calibrate(examples, concurrency=concurrency, budget=budget, retry_failed=retry_failed))

    async def calibrate_from_journal(
        self, *, concurrency: int = 8, budget: Budget | None = None, retry_failed: bool = False
    ) -> Profile:
        """Learn from the journal's labels and sealed ballots. Seats are asked only for the ballots that it lacks."""
        return await from_journal(self.plan, concurrency=concurrency, budget=budget, retry_failed=retry_failed)

    def calibrate_from_journal_sync(
        self, *, concurrency: int = 8, budget: Budget | None = None, retry_failed: bool = False
    ) -> Profile:
        """`calibrate_from_journal` for blocking code."""
        return run_sync(self.calibrate_from_journal(concurrency=concurrency, budget=budget, retry_failed=retry_failed))


def _protocol_for(answer: object, given: Protocol | None) -> Protocol:
    if not isinstance(answer, Answer):
        return given or Protocol()
    if given is not None and answer.is_decided_in_parts:
        raise ValueError(f"{type(answer).__name__} brings its own protocol, so leave out protocol=.")
    return given or answer.protocol() or Protocol()


def _check_veto(veto: Veto, answer: object, reader: Reader[Any] | None, *, estimate: bool) -> None:
    if estimate or getattr(answer, "is_decided_in_parts", False):
        kind = "an estimate" if estimate else type(answer).__name__
        raise ValueError(
            f"With {kind}, no seat approves the result as a whole, so none can veto it. "
            "Leave out the veto, and put the result to a second council that has one."
        )
    if veto.on is not None and reader is not None and reader.is_prose:
        raise ValueError(
            "No two drafts are alike, so a veto on Text cannot name one. Leave out on: it guards them all."
        )


def _expect(name: str, value: object, kind: type, example: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise ValueError(f"{name}={value!r} is not a {kind.__name__}. Pass an instance, such as {name}={example}.")


def _seconds(name: str, value: float, *, may_be_zero: bool = False) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and 0 <= value < math.inf and (value or may_be_zero)):
        least = "from 0 up" if may_be_zero else "above 0"
        raise ValueError(f"{name} must be a finite number of seconds {least}; got {value!r}.")
    return float(min(value, FOREVER_SECONDS))
