"""The public face: agents and settings in, one outcome per question out."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterable, Mapping
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack, overload

from consensus.agent import Question
from consensus.answers.kinds import Answer, Options
from consensus.council.planning import Agents, plan_of
from consensus.driver.batch import Item, decide_many
from consensus.driver.case import Case
from consensus.driver.decide import decide
from consensus.driver.health import SeatHealth
from consensus.driver.showing import source_of
from consensus.keywords import SETTINGS, TYPES, Keywords
from consensus.learning.calibration.run import calibrate, from_journal
from consensus.learning.calibration.survey import Example
from consensus.machine.budget import Budget
from consensus.outcome import Outcome
from consensus.rules.calibrated import Profile
from consensus.sources.files import GivenSource
from consensus.tasks import run_sync

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")


class Council(Generic[T]):
    """A roster of agents and the settings by which they decide. docs/reference/council.md explains each setting."""

    @overload
    def __init__(self, agents: Agents, *, answer: TypeForm[T], **settings: Unpack[Keywords]) -> None: ...
    @overload
    def __init__(self, agents: Agents, *, answer: Answer[T], **settings: Unpack[Keywords]) -> None: ...
    @overload
    def __init__(self: Council[Any], agents: Agents, *, answer: object, **settings: Unpack[Keywords]) -> None: ...
    def __init__(self, agents: Agents, *, answer: object, **settings: Unpack[Keywords]) -> None:
        # For the library's own front ends. It is no part of the public interface.
        self.plan = plan_of(agents, answer, settings)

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
        source: GivenSource | None = None,
        id: str | int | None = None,
        options: Options | None = None,
        private: Mapping[str, str] | None = None,
        context: Any = None,
        retry_undecided: bool = False,
    ) -> Outcome[T]:
        """Decide one question. Whatever the agents do, this returns an outcome within the deadline.

        `source` is the document that the question is about: its text, its file as a `Path`, or a list of those.
        """
        case = Case(
            self.plan,
            question,
            source=None if source is None else await source_of(source),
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
        source: GivenSource | None = None,
        id: str | int | None = None,
        options: Options | None = None,
        private: Mapping[str, str] | None = None,
        context: Any = None,
        retry_undecided: bool = False,
    ) -> Outcome[T]:
        """`decide` for blocking code. It also works where a loop is already running, as in a notebook."""
        return run_sync(
            self.decide(
                question,
                source=source,
                id=id,
                options=options,
                private=private,
                context=context,
                retry_undecided=retry_undecided,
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


def _spelled_out(signature: Signature) -> Signature:
    """With each keyword and its default in place of `**settings`, for `help` and for editors."""
    *named, _settings = signature.parameters.values()
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=setting.default, annotation=TYPES[name])
        for name, setting in SETTINGS.items()
    ]
    return signature.replace(parameters=[*named, *keywords])


vars(Council.__init__)["__signature__"] = _spelled_out(Signature.from_callable(Council.__init__))
